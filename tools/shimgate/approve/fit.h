/* Whether what is about to run is what a person was shown. */
#pragma once

#include "shim/approval/question.h"

/* The same file, folder and rule, and words that those shown can have expanded to. */
bool link_fits(struct arena *scratch, const struct link *shown, const struct link *real);

/* The same name, arguments and folder, whatever the file. */
bool link_repeats(const struct link *earlier, const struct link *later);

/* Whether `later` is an interpreter, given the script and the arguments of `script`. */
bool link_interprets(const struct link *script, const struct link *later);

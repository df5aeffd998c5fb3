/* The text of the built-in presets. */
#pragma once

#include "policy/language/compile.h"

/* `name` may lack its @. NULL, with the cause printed, if there is no such preset. */
const struct policy_source *preset_named(const char *name);

/* The preset and all that it includes, each once. Ends with NULL. */
const struct policy_source **preset_with_includes(struct arena *arena,
                                                  const struct policy_source *preset);

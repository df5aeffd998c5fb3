/* Comparing what two files hold. */
#pragma once

#include "policy/base/arena.h"

/* Whether both paths lead to one regular file, or to two with the same bytes. */
bool files_are_alike(struct arena *arena, const char *first, const char *second);

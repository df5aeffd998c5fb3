/* Variables within a string, as shells and agents' settings write them. */
#pragma once

#include "policy/base/arena.h"

/* Replaces $NAME, ${NAME}, ${NAME:-WORD} and ${NAME:+WORD}. A variable that is not set becomes
 * `unset`, or stays as written if that is NULL. Any other use of $ stays too. */
const char *expand_variables(struct arena *arena, const char *text, char *const *envp,
                             const char *unset);

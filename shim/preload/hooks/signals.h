/* The hooks for `confine signals`. They let a command signal the session's other commands, which
 * Landlock would refuse, and they hold shells and plain wrappers, which Landlock does not. */
#pragma once

#include <stdbool.h>

/* Cheap after the first call. Keeps errno. */
bool signals_are_confined(void);

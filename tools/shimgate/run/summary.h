/* What the person reads when shimgate run ends, since agents hide refused housekeeping. */
#pragma once

#include "shim/guard/guard.h"

/* Prints a few lines on standard error, if that is a terminal. */
void summary_print(struct arena *arena, const struct guard *guard);

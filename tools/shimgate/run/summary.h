/* What the person reads when the agent ends, since agents hide refused housekeeping. */
#pragma once

#include "shim/guard/guard.h"

/* Prints a few lines on standard error, if that is a terminal. Unless `is_over`, processes of the
 * session go on in the background. */
void summary_print(struct arena *arena, const struct guard *guard, bool is_over);

/* Prints what one command may write and reach, for `check`. */
#pragma once

#include "policy/base/text.h"
#include "policy/plan/plan.h"

/* Both show all that holds for the command, its ancestors' confinement too. `plan` may be NULL.
 * There is nothing to show for a refused command, or for a shell or plain wrapper. */

/* Adds a line for each aspect. */
void plan_add_lines(struct text *lines, const struct judge *judge, const struct plan *plan,
                    unsigned indent);

/* Adds an object, or null. */
void plan_add_json(struct text *json, const struct judge *judge, const struct plan *plan);

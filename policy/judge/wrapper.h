/* Finds the model's own command within the text that an agent wraps around it. Approvals, messages,
 * the log and the shell reader all ask here. Being wrapper earns no grant: its commands are only
 * judged one by one as they run, instead of beforehand. */
#pragma once

#include "policy/judge/judge.h"

/* Marks the shell that an agent starts as running a call, unless a `wrapper` rule says not. */
void wrapper_choose(const struct judge *judge, struct decision *decision);

/* `shell` is the lineage of the shell that is given `string`. */
struct model_command wrapper_find_command(const struct judge *judge, const struct lineage *shell,
                                          const char *string);

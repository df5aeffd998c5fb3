/* What a record says beyond its verdict: the call, the grants, and how the session is guarded. */
#pragma once

#include "policy/plan/plan.h"
#include "shim/guard/guard.h"
#include "shim/ring/record.h"

#define LABELS_VARIABLE "SHIMGATE_LABELS"

/* The id of the call that the decision starts or belongs to, or NULL. A hook, the constructor and
 * the supervisor all arrive at the same one. */
const char *facts_call(struct arena *arena, const struct guard *guard,
                       const struct attempt *attempt, const struct decision *decision);

/* What a command is granted beyond what all are, as a list; or NULL. */
const char *facts_grants(const struct judge *judge, const struct lineage *command);

/* For the record of an agent's start. */
void facts_of_session(struct arena *arena, const struct guard *guard, const struct plan *plan,
                      char *const *envp, struct record *record);

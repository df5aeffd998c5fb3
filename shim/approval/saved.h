/* The rules that allow-always has added to a running session.
 *
 * The approver lists them in a file in RING.d, each as it wrote it into the policy and ended by a
 * NUL. A rule counts only while both files hold it: writing either alone loosens nothing, and
 * deleting it from the policy takes it back. A command that cannot read the policy, as in a
 * sandbox, goes by the list. */
#pragma once

#include "policy/judge/judge.h"

/* The file's name within RING.d. */
const char *saved_rules_name(struct arena *arena, uint64_t session);

/* Each has its line number in the policy file as that is now. */
struct candidates saved_rules(struct arena *arena, const struct session *session);

/* Plans commands with no program installed, in /none/work. Uses the scratch arena. */
#pragma once

#include "policy/plan/plan.h"

/* Spaces part the words, and " > " leads to what that program starts. Returns the last
 * one's plan. */
const struct plan *plan_commands(const char *policy, const char *commands);

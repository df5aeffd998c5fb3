/* Turning a verdict of ask into allow or deny, by waiting for a person. */
#pragma once

#include "policy/review/review.h"
#include "shim/guard/guard.h"

/* Returns the decision that the answer makes. */
const struct decision *ask_about_exec(struct arena *arena, const struct guard *guard,
                                      const struct attempt *attempt, const struct decision *asking);

/* Whether the running program that `attempt` describes may connect there. For the keeper. */
bool ask_about_connection(struct arena *arena, const struct guard *guard,
                          const struct attempt *attempt, const char *destination);

/* Asks once about all the findings, which must all be questions. Returns one that is now a
 * refusal, or NULL after setting `review->approval`. */
const struct finding *ask_about_text(const struct judge *judge, const struct guard *guard,
                                     const struct attempt *shell, const char *text,
                                     struct review *review);

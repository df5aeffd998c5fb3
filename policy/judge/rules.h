/* Trying the policy's rules on a call, and gathering what they say into a decision. */
#pragma once

#include "policy/judge/targets.h"

void decision_defer(struct decision *decision, const char *what);

/* What the allow and ask rules said about one program. */
struct permission {
    enum certainty allowed;
    const struct statement *rule;
    const char *near_miss; /* why a rule with the right words did not match */
};

/* rules.c */
void apply_permitting_rules(const struct judge *judge, const struct call *call,
                            struct permission *permission, struct decision *decision);
void apply_denying_rules(const struct judge *judge, const struct call *call,
                         struct decision *decision);
void collect_marks(const struct judge *judge, const struct call *call, struct slots *marks);
enum certainty rule_matches(const struct judge *judge, const struct statement *rule,
                            const struct call *call, const struct grants *grants);
/* The clauses that any rule may have: `under`, `for` and their opposites. `call` may be NULL. */
bool rule_is_in_scope(const struct judge *judge, const struct statement *rule,
                      const struct call *call);
/* `matching` and `not-matching`, on some words. */
enum certainty rule_patterns_hold(const struct judge *judge, const struct statement *rule,
                                  const struct shell_word *words, size_t count);
/* Whether an example is being checked, so that a match is noted and has no effect. */
bool probe_takes(const struct judge *judge, enum certainty matches);

/* approved.c: lifts a question if a rule that says `approved` answers it. */
void apply_approved_rules(const struct judge *judge, struct decision *decision);
/* How many words an ask rule has after its program, or SIZE_MAX if it tests more than those. */
size_t rule_narrowness(const struct statement *rule);

/* file_rules.c */
void apply_file_rules(const struct judge *judge, const struct call *call,
                      struct decision *decision);

/* variables.c: returns whether a granted variable may have loaded code into the program. */
bool apply_variable_rules(const struct judge *judge, const struct call *call, char *const *envp,
                          struct decision *decision);
/* The names of the suspect variables that neither the agent started with nor the user's settings
 * name. */
char **variables_not_users(const struct judge *judge, char *const *envp);
const char *variable_baseline(const struct judge *judge, char *const *envp);

/* Writes words in the policy language. What is written is safe to print. */
#pragma once

#include "policy/image/policy.h"
#include "tools/common/tool.h"

/* A word that a policy reads back as exactly `literal`, also within braces. */
const char *rule_literal(struct arena *arena, const char *literal);

/* For messages: a compiled word, a clause's alternatives, and the words after a rule's program. */
const char *rule_word(struct arena *arena, const struct word *word);
const char *rule_alternatives(struct arena *arena, const struct clause *clause);
const char *rule_arguments(struct arena *arena, const struct statement *rule);

/* A variable that any `grant credential` names has a placeholder in every command, since it is the
 * shell that expands "$TOKEN". The placeholder is no secret: the keeper goes by who sends it. */
#pragma once

#include "policy/judge/judge.h"

enum {
    SHORTEST_DISTINCT_VALUE = 8 /* a shorter one may stand in other text by chance */
};

#define PLACEHOLDER_END "-placeholder"

const char *credential_placeholder(struct arena *arena, const char *name);

/* The variables that the policy names as credentials, each once. */
char **credential_names(const struct judge *judge);
bool is_credential(const struct judge *judge, const char *name);

/* The assignment, with placeholders for the values that those variables have in `envp`. NULL if it
 * holds none of them. */
const char *credentials_replaced(struct arena *arena, char *const *names, char *const *envp,
                                 const char *assignment);

/* `text` itself if it does not hold `old`, which must not be empty. */
const char *with_replaced(struct arena *arena, const char *text, const char *old, const char *with);

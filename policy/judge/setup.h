/* What the user set up: the hooks, MCP servers and variables that their own settings named when the
 * agent started. shim/session/settings.c reads those into `session.setup`, one line for each. */
#pragma once

#include "policy/judge/judge.h"

/* How an agent starts what its settings name. */
enum setup_form {
    SETUP_STRING = 'c',        /* the one word is given to a shell's -c */
    SETUP_ARGV = 'a',          /* the words are the argv */
    SETUP_ARGV_AND_WORD = 'w', /* the agent adds one more */
};

/* The line for one command. It holds a digest, so no secret in the settings reaches a child. */
const char *setup_line(struct arena *arena, const struct statement *rule, bool is_users,
                       enum setup_form form, char *const *words);

/* variables.c: the lines for "NAME=value", or NULL if no rule is about that variable. */
const char *setup_variable_lines(const struct judge *judge, const char *assignment);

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

/* The line for a script of a hook or server. `path` is resolved. */
#define SETUP_CODE_LINE "=%s"

/* Whether changing `path`, in a place of the agent's own, could change what such a script does. */
bool setup_runs_code_in(const struct judge *judge, const char *place, const char *path);

/* variables.c: whether some rule is about the variable in "NAME=value". */
bool variable_is_suspect(const struct judge *judge, const char *assignment);

/* variables.c: the lines for "NAME=value", or NULL if no rule is about that variable. */
const char *setup_variable_lines(const struct judge *judge, const char *assignment);

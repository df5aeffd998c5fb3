/* Inner: reads a shell string for the place of the model's command. */
#pragma once

#include "policy/judge/judge.h"

/* A shell's string, with the words that follow it and the shell's variables. */
struct shell_text {
    const char *string;
    enum shell_dialect dialect;
    const struct shell_word *parameters; /* from $0 on */
    size_t parameter_count;
    char *const *envp;
};

/* Each gives the whole string if it finds nothing else. */

/* The text of the last `eval` or `exec SHELL -c`. */
struct model_command unwrap_evaluated(const struct judge *judge, const struct shell_text *shell);

/* For a wrapper that no rule describes. A string that only goes on to run its parameters has no
 * `text`, and no part of it is the model's. */
struct model_command unwrap_unknown(const struct judge *judge, const struct shell_text *shell);

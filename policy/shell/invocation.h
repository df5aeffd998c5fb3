/* What a shell's command line asks of it. */
#pragma once

#include "policy/shell/reader.h"

/* With neither a string nor a script, the shell reads its standard input. */
struct shell_invocation {
    const struct shell_word *string; /* with -c: the first operand */
    size_t count_from_string;        /* with $0 and the parameters */
    const struct shell_word *script;
    bool runs_nothing; /* -n, --version or --help */
};

/* `words` are the arguments after argv[0]. */
struct shell_invocation shell_invocation(const struct shell_word *words, size_t count);

/* Splits policy text into lines, and lines into words quoted as in a shell. */
#pragma once

#include "policy/base/arena.h"

struct token {
    const char *plain;   /* quotes removed */
    const char *pattern; /* quoted characters that would be special have a backslash */
    const char *bare;    /* as `plain`, with each quoted character replaced by its quote mark */
};

struct lexer {
    struct arena *arena;
    const char *at;
    unsigned line; /* where the current line began */
    unsigned next_line;
    const char *error; /* the first one sticks */
};

struct lexer lexer_over(struct arena *arena, const char *text, size_t length);

/* Moves to the next line that has a word on it. The current one must be used up. */
bool lexer_next_line(struct lexer *lexer);

/* False at the end of the line. */
bool lexer_next_word(struct lexer *lexer, struct token *token);

/* The rest of the line, as written. */
const char *lexer_rest(struct lexer *lexer);

/* Finds secrets in a command's words, each of which may itself be a shell script. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct secret {
    const char *start, *end;
};

/* Start as all zeroes. It carries what one word says about the next. */
struct secret_scan {
    const char *word;
    const struct statement *program; /* the latest one named that has a `secret` clause */
    char expected;                   /* what the next word is, by the option before it */
    char quote;                      /* the quote that is open */
    bool is_script;
    bool follows_c; /* only options stand between a -c and this word */
};

/* Moves on to the next word. */
void secret_scan_word(struct secret_scan *scan, const char *word);

/* Finds the first secret that starts within `reach` bytes of `from`, which is the start of the
 * word or the end of the last secret. */
bool secret_find(struct secret_scan *scan, const char *from, size_t reach, struct secret *secret);

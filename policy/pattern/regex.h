/* POSIX extended regular expressions without back-references, matched in linear time. */
#pragma once

#include <stdint.h>

#include "policy/base/arena.h"

enum {
    REGEX_MAX_REPEAT = 1000,  /* the largest count in {m,n} */
    REGEX_MAX_WORDS = 100000, /* with repeats written out: 1 for a character, about 9 for a set */
    REGEX_MAX_DEPTH = 50,     /* of groups */
};

/* Flat and position-independent, so that it can be copied into a compiled policy. */
struct regex {
    const uint32_t *code;
    size_t length;     /* in words */
    const char *error; /* the cause, as a phrase; NULL if the pattern compiled */
};

/* Patterns and subjects are UTF-8, and a byte that is not counts as one character. Case,
 * [:classes:] and \b \B \d \D \s \S \w \W know ASCII only. \n \t \r \xHH and \u{HHHH} also work in
 * brackets, where any other backslash is literal. Above \x7f, \xHH is a byte: several may spell a
 * character, and one alone matches any character that starts with it. */
struct regex regex_compile(struct arena *arena, const char *pattern, bool ignore_case);

/* Unanchored. ^ and $ match only at the ends of `subject`, and . matches a newline too.
 * Leaves `scratch` as it found it. */
bool regex_search(struct arena *scratch, const uint32_t *code, const char *subject);

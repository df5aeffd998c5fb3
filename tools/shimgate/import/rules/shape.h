/* A shape is text with wildcards: the common form of the formats' prefixes, globs and regexes.
 * Its wildcards are control bytes, so no imported character can act as one. */
#pragma once

#include "tools/shimgate/import/import.h"

#define SHAPE_UNKNOWN "\1" /* some text that cannot be described */
#define SHAPE_ANY "\2"     /* any text, spaces included */
#define SHAPE_ONE "\3"     /* any character */
#define SHAPE_REST "\4"    /* last only: nothing, or a space and any text */
#define SHAPE_HOME "\5"    /* the home folder */
#define SHAPE_START "\6"   /* a regex's ^ */
#define SHAPE_END "\7"     /* a regex's $ */
#define SHAPE_WILD SHAPE_UNKNOWN SHAPE_ANY SHAPE_ONE
#define SHAPE_MARKS SHAPE_WILD SHAPE_REST SHAPE_HOME SHAPE_START SHAPE_END

/* `wildcards` says which of * and ? are not literal. */
char *shape_from_glob(struct arena *arena, const char *glob, const char *wildcards);
void shape_add_literal(struct text *shape, char c);

bool shape_has(const char *shape, const char *marks);

/* Adds a shape as one word of a policy. */
void shape_add_word(struct text *text, const char *shape);

/* Adds a regex for `length` bytes of a shape that hold no wildcard. */
void shape_add_regex(struct text *text, const char *shape, size_t length);

struct shapes {
    const char **items;
    size_t count;
    bool inexact;
};

/* Writes out a JavaScript or RE2 regex. Between them the shapes match all that it does if `widen`,
 * and otherwise nothing that it does not, once those with SHAPE_UNKNOWN are set aside. */
struct shapes shapes_from_regex(struct arena *arena, const char *regex, bool widen);

/* Removes a first SHAPE_START, and turns the lack of a last SHAPE_END into SHAPE_ANY. */
const char *shape_settle_anchors(struct arena *arena, const char *shape);

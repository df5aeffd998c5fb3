/* Agents' settings files as trees of values. The three syntaxes share strings, lists and tables. */
#pragma once

#include "policy/base/text.h"

enum syntax {
    SYNTAX_JSON,     /* and what JSON5 adds: comments, bare keys, single quotes, last commas */
    SYNTAX_TOML,     /* a date reads as a number */
    SYNTAX_STARLARK, /* calls and assignments only; read as a list of tables, keyed by function */
};

enum value_kind {
    VALUE_STRING,
    VALUE_NUMBER,
    VALUE_BOOLEAN,
    VALUE_LIST,
    VALUE_TABLE,
    VALUE_NULL,
};

struct value {
    enum value_kind kind;
    unsigned line;
    const char *key;  /* NULL for a list's item or a positional argument */
    const char *text; /* of a string, number or boolean */
    bool is_implied;  /* a table that only a dotted key has named so far */
    struct value *first, *last, *next;
};

#define FOR_EACH_ITEM(each, parent)                                                                \
    for (const struct value *parent_ = (parent), *(each) = parent_ ? parent_->first : NULL;        \
         (each); (each) = (each)->next)

struct document {
    const struct value *root;
    const char *error; /* the cause; then `root` holds what was read before it */
    unsigned error_line;
};

/* A copy of a text file with no byte-order mark, whose lines end in \n. UTF-16 or a NUL byte cuts
 * it short, and sets `problem->error`. */
const char *document_clean(struct arena *arena, const char *text, size_t length,
                           struct document *problem);

/* With `keys_repeat`, a table may hold a key twice. */
struct document document_read(struct arena *arena, enum syntax syntax, const char *text,
                              bool keys_repeat);

/* Takes NULL for a table, and gives NULL for a member that is missing or null. */
struct value *value_find(const struct value *table, const char *key);

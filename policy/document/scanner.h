/* What the readers of the three syntaxes share. After an error the text seems to have ended. */
#pragma once

#include "policy/document/document.h"

struct scanner {
    struct arena *arena;
    enum syntax syntax;
    const char *at;
    unsigned line, depth;
    bool keys_repeat;
    const char *error; /* the first one sticks */
    unsigned error_line;
    struct value variables; /* Starlark's */
};

void scan_fail(struct scanner *scanner, const char *cause);
void scan_expected(struct scanner *scanner, const char *what);

/* Skips blanks and comments, and with `newlines` those too. */
void scan_blanks(struct scanner *scanner, bool newlines);

/* Moves past `token` if it comes next on this line. */
bool scan_take(struct scanner *scanner, const char *token);
void scan_require(struct scanner *scanner, const char *token);

/* NULL if no string starts here. */
const char *scan_string(struct scanner *scanner);

/* A bare word or a string. */
const char *scan_key(struct scanner *scanner);

struct value *scan_value(struct scanner *scanner);
struct value *scan_new(struct scanner *scanner, enum value_kind kind);

/* Adds `item` to a list or table. A key that is there already is an error. */
struct value *scan_add(struct scanner *scanner, struct value *parent, const char *key,
                       struct value *item);

/* Calls `read_item` for each item up to `close`, with commas between them. */
void scan_items(struct scanner *scanner, struct value *parent, const char *close,
                void (*read_item)(struct scanner *scanner, struct value *parent));

/* A key, its separator and its value. */
void scan_member(struct scanner *scanner, struct value *table);

/* Follows TOML's "a.b." from `*table`, making tables on the way. Returns the last key. */
const char *scan_dotted_key(struct scanner *scanner, struct value **table);

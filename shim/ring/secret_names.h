/* Which names, options and prefixes mark a secret. A name is letters, digits, '_' and '-'. */
#pragma once

#include "policy/image/policy.h"

enum {
    SHORTEST_BARE_TOKEN = 16
};

enum option_kind {
    OPTION_PLAIN,
    OPTION_SECRET,
    OPTION_JOINED,          /* takes a secret only in the same word, as mysql's -p */
    OPTION_LOGIN,           /* takes user:password */
    OPTION_LAST_OF_CLUSTER, /* the same, as in curl's -sSu */
};

/* The length of the prefix, if the name is a token of a well-known kind; else 0. */
size_t token_prefix_length(const char *name, size_t length);

/* Before "=": GITHUB_TOKEN, dbPassword, api-key. */
bool is_secret_name(const char *name, size_t length);

/* Before "=" in a URL's query, besides those. */
bool is_secret_in_query(const char *name, size_t length);

/* A value that is no secret whatever its name, such as None or false. */
bool is_placeholder(const char *value, size_t length);

/* Before ":". A plain word such as "token" counts only if it `is_set_apart` from prose. */
bool is_secret_key(const char *name, size_t length, bool is_set_apart);

/* An option of any program. It `has_value` if "=" follows. */
bool is_secret_option(const char *name, size_t length, bool has_value);

/* A word that is followed by its secret, as in `aws configure set`. */
bool is_secret_setting(const char *name, size_t length);

bool is_header(const char *name, size_t length);

/* Bearer, Basic and the like. */
bool is_scheme(const char *name, size_t length);

/* The presets' `program` block that says which of a program's options take secrets, or NULL. */
const struct statement *secret_options_of(const char *program, size_t length);
enum option_kind secret_option_kind(const struct statement *block, const char *name, size_t length);

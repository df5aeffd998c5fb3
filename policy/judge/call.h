/* A program with its arguments, read the way the program would read them. */
#pragma once

#include "policy/judge/judge.h"

/* Words from shell text may be unknown, so tests have three answers. */
enum certainty {
    NO,
    MAYBE,
    YES
};

static inline enum certainty both(enum certainty a, enum certainty b)
{
    return a < b ? a : b;
}

static inline enum certainty either(enum certainty a, enum certainty b)
{
    return a > b ? a : b;
}

static inline enum certainty opposite(enum certainty a)
{
    return YES - a;
}

/* Doubt must never let a command run: a test that would refuse it takes the wide reading. */
enum reading_width {
    NARROW,
    WIDE
};

static inline enum reading_width other_width(enum reading_width width)
{
    return width == WIDE ? NARROW : WIDE;
}

enum name_source {
    NAME_CLAIMED, /* argv[0], which the caller chooses freely */
    NAME_FILE,
    NAME_TRUSTED,
};

struct name {
    const char *text;
    enum name_source source;
};

enum token_role {
    TOKEN_OPERAND,
    TOKEN_OPTION,
    TOKEN_VALUE,
    TOKEN_TERMINATOR
};

struct argument {
    uint8_t role;
    bool perhaps_value; /* it follows an option that may or may not take one */
    bool likely_value;  /* that option takes one, but may itself be a value */
    bool harmless;
};

struct option {
    const char *name; /* with its dashes */
    size_t index;
    struct shell_word value; /* no text if there is none */
    bool value_guessed;      /* the option is undeclared, and this is what follows it */
    bool declared;
    bool doubtful; /* it may instead be an operand, or the value of an undeclared option */
};

/* A `program` block whose words match. */
struct block {
    const struct statement *statement;
    size_t end; /* the argument after its words */
    enum certainty applies;
    bool doubtful; /* it applies under only one reading of the arguments */
};

struct call {
    const char *path; /* resolved; NULL if no rule's path can match */
    struct name *names;
    size_t name_count;
    const struct shell_word *words; /* without argv[0] */
    size_t count;
    bool interprets; /* it is the interpreter that a script names */

    struct candidates candidates;
    struct block *blocks;
    size_t block_count;
    unsigned style;
    size_t ordered_from;
    struct argument *arguments;
    struct option *options;
    size_t option_count;
    bool unknown_options; /* a word that only run time knows may be one */

    const struct clause *wraps;
    size_t own_count; /* the arguments before a wrapped command */
};

/* words.c */
const char *anchor_folder(const struct judge *judge, enum anchor anchor);
/* What follows the anchor in `path`, or NULL if it lies elsewhere. */
const char *after_anchor(const struct judge *judge, enum anchor anchor, const char *path);
enum certainty word_matches(const struct judge *judge, const struct word *word,
                            const struct shell_word *argument);
bool word_matches_path(const struct judge *judge, const struct word *word, const char *path,
                       bool or_beneath);
/* The word of the clause that names the call's program by a name at least this good, or NULL. */
const struct word *clause_names(const struct judge *judge, const struct clause *clause,
                                const struct call *call, enum name_source least);
void find_by_path(const struct judge *judge, enum key_space space, const char *path,
                  struct candidates *found);
struct shell_word literal_word(const char *text);
struct shell_word word_from(const struct shell_word *word, size_t offset);

/* options.c: fills in `arguments` and `options` from `blocks` and `style`. */
void call_parse(const struct judge *judge, struct call *call);
bool option_is(const struct judge *judge, const struct call *call, const struct option *option,
               const struct word *word, enum reading_width width);
bool option_is_any(const struct judge *judge, const struct call *call, const struct option *option,
                   const struct clause *clause, enum reading_width width);
enum certainty call_has_option(const struct judge *judge, const struct call *call,
                               const struct word *word, enum reading_width width);
enum certainty call_has_any(const struct judge *judge, const struct call *call,
                            const struct clause *clause, enum reading_width width);
/* Whether an option from argument `from` on is missing from the clause. `*other` is its name. */
enum certainty call_has_other(const struct judge *judge, const struct call *call,
                              const struct clause *clause, size_t from, enum reading_width width,
                              const char **other);

/* subcommand.c: whether a statement's words match. `*end` is the argument after them. */
enum certainty call_starts_with(const struct judge *judge, const struct call *call,
                                const struct statement *statement, size_t *end);

/* describe.c */
void call_find_candidates(const struct judge *judge, struct call *call);
/* Whether a `program` block is about this call's program. */
bool block_describes(const struct judge *judge, const struct statement *statement,
                     const struct call *call);
/* Finds the remaining candidates and the blocks that apply, and parses the arguments. */
void call_describe(const struct judge *judge, struct call *call);
bool call_has_category(const struct call *call, const char *category);
/* The first such clause in a block that applies, or NULL. */
const struct clause *call_clause(const struct call *call, enum clause_kind kind);
/* Whether a `means` gives the option that meaning. */
bool option_means(const struct judge *judge, const struct call *call, const struct option *option,
                  enum meaning meaning);

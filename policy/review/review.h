/* Judges shell text before any of it runs. It refuses only what it is sure of, and says what it
 * leaves to the hooks that watch each exec and each redirect. */
#pragma once

#include "policy/plan/plan.h"

enum {
    REVIEW_MAX_NESTING = 32 /* of eval, sh -c and wrappers */
};

enum finding_kind {
    FINDING_PROGRAM,
    FINDING_BUILTIN,
    FINDING_SHELL, /* something the shell does itself: a redirect, a substitution, its syntax */
};

struct finding {
    enum finding_kind kind;
    const struct shell_word *words;
    size_t count;
    struct decision *decision;
    const char *cwd;
    unsigned depth;
    bool text_only;   /* no hook would see it at run time */
    const char *text; /* the innermost shell text that it stands in, or NULL */
    bool repeats;     /* it may run more than once */
    bool indirect;    /* a program runs it, as find does, and not a shell or a plain wrapper */
    size_t offset;    /* of the command that it belongs to, in the outermost text */
    const struct plan *plan; /* of a program */
};

enum review_scope {
    REVIEW_REFUSED, /* keeps only what is not allowed */
    REVIEW_EVERYTHING,
    REVIEW_SUBSTITUTIONS, /* only whether process substitutions are granted */
};

struct review {
    enum review_scope scope;
    struct model_command model;
    size_t offset; /* how far the review has come */
    struct finding *findings;
    size_t count;
    /* How often the shell itself may do these, for commands whose own rule grants them. */
    unsigned granted_substitutions, granted_connections;
    uint64_t approval;      /* left to whoever asks a person about the findings */
    unsigned wanted_grants; /* the flags that some command needs and lacks */
};

/* `judge->caller` is the shell that is about to run the text. */
struct review review_text(const struct judge *judge, enum review_scope scope, const char *text,
                          char *const *envp);

/* The same, for a shell's string and the words after it. */
struct review review_string(const struct judge *judge, enum review_scope scope,
                            const struct shell_word *words, size_t count, char *const *envp);

/* A command that `judge->caller` would find on PATH and run, and all that it would run in turn. */
struct review review_argv(const struct judge *judge, char *const *argv, char *const *envp);

/* The most telling refusal, else the first question, else NULL. */
const struct finding *review_outcome(const struct review *review);

/* NULL-terminated. */
char **finding_argv(struct arena *arena, const struct finding *finding);

/* Whether a path is one that shells turn into a socket. */
bool is_network_path(const char *path);

/* Whether a zsh module, such as "zsh/files", would let the shell do the work of programs. */
bool is_program_like_module(const char *name);

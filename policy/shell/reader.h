/* Reads shell text and lists the commands in it. It judges nothing and runs nothing. */
#pragma once

#include "policy/base/arena.h"

enum {
    SHELL_MAX_DEPTH = 100
};

enum shell_dialect {
    SHELL_BASH,
    SHELL_POSIX, /* dash: no [[, ((, $'...', arrays, braces or process substitution */
    SHELL_ASH,   /* busybox: POSIX plus $'...', [[, &> and process substitution */
    SHELL_KSH,
    SHELL_ZSH,
};

enum shell_word_flag {
    WORD_DYNAMIC = 1, /* holds an expansion whose value only run time knows */
    WORD_SPLITS = 2,  /* that expansion may yield no word, or several */
    WORD_GLOB = 4,    /* holds an unquoted pattern, which `text` keeps as written */
};

/* A word after brace expansion, quote removal, and expansion of ~ and $HOME. */
struct shell_word {
    const char *text; /* other expansions stand as written */
    size_t known;     /* how many leading bytes of `text` are certain */
    unsigned flags;
};

enum shell_redirect_kind {
    REDIRECT_READ,
    REDIRECT_WRITE, /* also append, clobber, read-write, &> and >&FILE */
    REDIRECT_DUPLICATE,
    REDIRECT_DATA, /* a here-document or here-string; `target` is its text */
};

struct shell_redirect {
    enum shell_redirect_kind kind;
    int descriptor; /* -1 for {name}> */
    struct shell_word target;
};

enum shell_scope_kind {
    SCOPE_TOP,
    SCOPE_SUBSHELL,
    SCOPE_STAGE,      /* one stage of a pipeline of two or more */
    SCOPE_BACKGROUND, /* & and coproc */
    SCOPE_COMMAND_SUBSTITUTION,
    SCOPE_PROCESS_SUBSTITUTION,
    SCOPE_FUNCTION,
    SCOPE_LOOP,
    SCOPE_BRANCH, /* an arm of if or case, or what follows || */
    SCOPE_THEN,   /* what follows &&, up to the next || or the end of the list */
};

struct shell_scope {
    enum shell_scope_kind kind;
    struct shell_scope *parent;
    struct shell_scope *next;     /* every scope of the script, in any order */
    struct shell_scope *upstream; /* STAGE: the stage before, or NULL */
    struct shell_command *owner;  /* substitutions: the command they stand in */
    const char *name;             /* FUNCTION */
    void *notes;                  /* the caller's own; NULL from the reader */
};

/* A simple command. What else redirects or substitutes (a compound command's redirects, the
 * words of for, case, [[ and (( ) is listed as a command with no words, before the body.
 * NAME+=VALUE and NAME[i]=VALUE are given as NAME=${NAME}VALUE, and an array's value is dynamic. */
struct shell_command {
    struct shell_command *next; /* in the order a shell starts them: substitutions first */
    struct shell_scope *scope;
    struct shell_word *words, *assignments; /* an assignment is NAME=VALUE */
    struct shell_redirect *redirects;
    size_t word_count, assignment_count, redirect_count;
    size_t offset; /* where it starts in the text; within `...` or a here-document, near that */
    size_t end;    /* likewise; 0 for one with no words of its own */
    unsigned process_substitutions; /* the caller's own; 0 from the reader */
};

enum shell_status {
    SHELL_OK,
    SHELL_SYNTAX,
    SHELL_LIMIT,
};

struct shell_script {
    enum shell_status status;
    const char *problem; /* unless SHELL_OK: the cause, as a phrase */
    unsigned problem_line;
    struct shell_command *commands; /* after a problem, those read before it */
    struct shell_scope *scopes;
};

struct shell_source {
    const char *text;
    size_t length;
    enum shell_dialect dialect;
    const char *home; /* NULL, or an assignment to HOME in the text, makes ~ and $HOME dynamic */
};

/* The line, from 1, on which an offset lies. */
unsigned shell_line_at(const char *text, size_t offset);

/* Takes time and memory linear in the text, and a stack bounded by SHELL_MAX_DEPTH. */
struct shell_script shell_read(struct arena *arena, const struct shell_source *source);

/* For an exec hook, which may have only a few pages of stack. */
struct shell_script shell_read_on_own_stack(struct arena *arena, const struct shell_source *source);

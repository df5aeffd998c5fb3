/* What a shell does without an exec: redirects, connections, process substitution, loading code.
 * These hooks are not exported. They are patched into shells alone, so that no other program
 * pays for them or can be upset by them. */
#pragma once

#include <string.h>

#include "shim/guard/guard.h"

/* Judges the shell's string and installs the hooks. Returns the refusal, or NULL. */
const char *shell_start(struct arena *arena, const struct guard *guard, char **argv);

enum shell_dialect shell_dialect(void);

/* Whether its commands come from standard input, not from a string or a script. */
bool shell_reads_input(void);

/* Runs `judging`, and records and explains what it refuses; NULL means allowed. Returns whether
 * the shell may go on. If not, errno is EACCES. */
typedef struct decision *shell_judging(const struct judge *judge, const void *context);
bool shell_permits(const char *via, shell_judging *judging, const void *context);

/* Saves the decision's `discards`, and makes it a refusal if that fails but is required. */
void shell_checkpoint(struct arena *arena, struct decision *decision);

/* Whether the shell has the grant, or has a use left of one that a command in its string has. */
bool shell_may_connect(const char *via, const char *address);

/* substitution.c: also true in a start-up file that commands cannot write. */
bool shell_may_substitute(const char *via);

/* substitution.c: whether the shell is reading such a file, or something that one led to. */
bool shell_is_setting_up(void);

/* substitution.c: marks the pipe of one that was refused, so that nothing takes it for empty. */
void spoil_pipe(int fd);

/* Takes a use of a grant, if the shell has it or a command in its text has. */
bool shell_takes_grant(enum grant_flag grant, const char *via);

/* Whether the shell was started with this word as its script, or as its $0. */
bool shell_was_given(const char *word);

/* Whether the text stands in a wrapper that no rule describes, outside the model's command. */
bool shell_wrapper_holds(const char *text);

/* The file and the line that the shell is running; no file if it does not say. */
struct source_line {
    const char *file;
    unsigned line;
    bool in_trap;
};
struct source_line bash_source_line(void);
const char *bash_source_file(unsigned depth); /* 0 is the innermost; NULL past the outermost */
struct source_line zsh_source_line(void);

/* Each returns its hook for a libc function, or NULL. */
void *library_hook(const char *name); /* all that the shell's libraries and modules get */
void *file_hook(const char *name);
void *network_hook(const char *name);
void *bash_substitution_hook(const char *name);
void *zsh_substitution_hook(const char *name);
void *ash_substitution_hook(const char *name);

#define HOOK_IF(wanted, hook)                                                                      \
    if (name[0] == (wanted)[0] && name[1] == (wanted)[1] && strcmp(name, wanted) == 0)             \
    return (void *)(hook)

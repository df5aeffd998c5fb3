/* The `isolate` clause. The command's exec becomes one of bubblewrap, with the library in it and
 * the caller's own state. When bubblewrap starts the command, the hook in it judges, records and
 * confines that as the caller's hook would have. Safe after vfork. */
#pragma once

#include "shim/isolation/sandbox.h"
#include "shim/session/state.h"

/* The exec of bubblewrap that takes the place of a command's. */
struct sandbox_exec {
    struct exec_words words;
    struct executable file;
    struct process_state state; /* bubblewrap's */
    const char *library;        /* left to the caller, as is putting both into `words.envp` */
};

/* Fills in `exec`, whose `state` starts as the caller's. `snapshot` is the session's. Returns NULL,
 * or why the command cannot have a sandbox. */
const char *isolation_wrap(const struct judge *judge, const struct decision *decision,
                           struct exec_words command, const char *snapshot,
                           struct sandbox_exec *exec);

/* The command in what isolation_wrap made. Its path is NULL if `exec` has another shape. */
struct exec_words isolation_unwrap(struct arena *arena, struct exec_words exec);

/* For the supervisor: whether a process's exec is the one that isolation_wrap asks for. */
bool isolation_is_same_exec(struct exec_words wanted, struct exec_words given);

/* For the supervisor, which cannot change an exec: whether `library` is sure to run before the
 * program's own code does, and so can move the program into its sandbox. */
bool isolation_can_wait_for_load(const struct judge *judge, const struct decision *decision,
                                 char *const *envp, const char *library);

/* As the library loads into that bubblewrap. Returns true in a child, which goes on as bubblewrap.
 * The parent exits as the command does, or returns false if the sandbox was never made. */
bool isolation_start_bubblewrap(struct arena *arena);

/* Whether this process is that child, or a child of it. */
bool isolation_is_bubblewrap(void);

/* There, turns bubblewrap's exec into the one that the caller made. False if it is not one. */
bool isolation_take_command(struct arena *arena, const char *workspace, struct exec_words *exec);

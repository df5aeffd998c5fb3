/* The seccomp filter that brings every exec to the supervisor, and the listener that receives it.
 * Failure is -errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum trapped_kind {
    TRAPPED_EXECVE,
    TRAPPED_EXECVEAT,
    TRAPPED_RECORD,
    TRAPPED_ATTACH,  /* a debugger's, which would fail while the supervisor traces its target */
    TRAPPED_SET_IDS, /* see dumpable.h */
    TRAPPED_FILE,    /* see files/filter.h */
    TRAPPED_SOCKET,  /* of UDP; from here on, the network's */
    TRAPPED_CONNECT,
    TRAPPED_LISTEN,
    TRAPPED_ACCEPT,
    TRAPPED_SHARING,   /* a clone that shares its descriptors, and is no thread */
    TRAPPED_FORBIDDEN, /* to a command whose network the keeper serves: see shim/confine/filter.h */
};

/* A thread that waits in a system call for an answer. */
struct trapped {
    int listener;
    uint64_t id;
    int tid, number;
    enum trapped_kind kind;
    unsigned word_size;
    uint64_t arguments[6];
    uint64_t next_instruction;
};

/* Filters this process and all that it starts. Returns the listener. */
struct file_traps;
int trap_install(bool traps_sockets, const struct file_traps *files, unsigned outside);

void trap_tune(int listener);

/* From Linux 5.19, a signal cannot make a thread give up a call that has been received. */
bool trap_answers_are_sure(void);

int trap_receive(int listener, struct trapped *call);

/* False once the thread has gone, when its number may have come to mean another. */
bool trap_is_waiting(const struct trapped *call);

/* Ends the call with `error`, which may be 0, without carrying it out. */
int trap_answer(const struct trapped *call, int error);
int trap_return(const struct trapped *call, int result); /* a number, or -errno */
int trap_let_through(const struct trapped *call);

/* Gives the thread a copy of `fd`. Returns its number there. */
int trap_give(const struct trapped *call, int fd, bool closes_on_exec);

/* Ends the call with a copy of `fd` as its result. */
int trap_return_descriptor(const struct trapped *call, int fd, bool closes_on_exec);

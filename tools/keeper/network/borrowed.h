/* The keeper's own copy of the socket in a trapped call. What it then does, it does to that very
 * socket, whatever the caller's other threads do to the descriptor. */
#pragma once

#include "tools/keeper/tracee.h"

struct borrowed {
    int fd; /* or -errno, as in most containers */
    int pid;
    bool is_seen; /* at least its kind is known */
    bool is_tcp;
};

struct borrowed borrow_socket(struct arena *arena, const struct trapped *call);

/* Has the thread send its socket and make the call again, which borrow_socket will then serve.
 * Returns false, with the call still waiting, if the thread cannot be traced. */
bool borrow_by_tracing(struct tracee *tracee);

/* Whether nothing can put another socket in its place before the kernel looks. */
bool borrowed_is_callers_alone(struct arena *arena, const struct trapped *call);

/* For a clone that shares its descriptors without being a thread. */
void borrowed_note_sharing(void);

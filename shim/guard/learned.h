/* The folders that an agent has shown to be its own.
 *
 * Until the agent first connects to something, no model has spoken, so what it writes is its own
 * doing. All its processes and the keeper share what they learn through RING.d/learned-SESSION,
 * which has a folder on each line, and an empty line for that first connection. */
#pragma once

#include <sys/socket.h>

#include "shim/guard/guard.h"

struct learned {
    const char *folders; /* one a line; may be NULL */
    bool is_starting;    /* it has not connected yet */
};

struct learned learned_read(struct arena *arena, const struct session *session);
bool learned_covers(struct arena *arena, const struct learned *learned, const char *path);
void learned_add(struct arena *arena, const struct session *session, const char *folder);

/* Whether some process of the agent has connected, so that a model may have spoken. */
bool learned_has_connection(struct arena *arena, const struct session *session);

/* Whether this process has yet to hear of a connection. It makes no system call. */
bool learned_awaits_connection(void);

/* The agent is connecting to this address. */
void learned_hear(struct arena *arena, const struct session *session,
                  const struct sockaddr *address, size_t size);

/* As the session ends. */
void learned_forget(struct arena *arena, const struct session *session);

/* Starting the keeper of a session that has no supervisor to be it. */
#pragma once

#include "shim/guard/guard.h"

enum {
    KEEPER_SOCKET_FD = 3 /* where `shimgate keeper` finds its listening socket */
};

/* The shimgate program that belongs to the session's library, or NULL. */
const char *keeper_program(struct arena *arena, const struct session *session);

/* Takes over `socket`, and does nothing if that is negative. The keeper holds none of the caller's
 * descriptors, and the caller's wait never sees it. If it fails, commands hear so when they ask. */
void keeper_start(struct arena *arena, const struct guard *guard, int socket, char *const *envp);

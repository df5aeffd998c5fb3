/* The keeper's answers on its socket. See shim/keeper/protocol.h. */
#pragma once

#include "shim/guard/guard.h"

/* Takes over the listening `socket`; with a negative one it does nothing. Returns an errno. */
int service_start(const struct guard *guard, int socket);

/* As the keeper ends: removes the socket's file, and lets relays pass on their last bytes. */
void service_end(void);

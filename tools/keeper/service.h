/* The keeper's answers on its socket. See shim/keeper/protocol.h. */
#pragma once

#include "shim/guard/guard.h"

/* Takes over the listening `socket`. Returns an errno. */
int service_start(const struct guard *guard, int socket);

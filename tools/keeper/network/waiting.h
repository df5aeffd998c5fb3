/* A trapped call that has to wait, as a blocking connect does for a slow host. */
#pragma once

#include "tools/keeper/trap.h"

/* A trapped call is deaf to signals. Returns the error with which one would have ended it, or 0. */
int waiting_interruption(const struct trapped *call, bool can_restart);

/* Takes over `fd`, which is connecting. The event loop answers the call as the kernel would. */
void waiting_for_connection(const struct trapped *call, int fd);

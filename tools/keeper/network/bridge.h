/* Joining a command's socket to a thread of the keeper, which relays or acts as the proxy. */
#pragma once

#include "tools/keeper/client.h"

/* Connects `fd`, and leaves in the client's reply what connect would have said. `destination` has
 * been permitted; NULL means the proxy. */
void bridge_connect(struct client *client, int fd, const struct destination *destination);

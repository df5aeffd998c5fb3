/* Making and connecting a confined command's sockets.
 *
 * Its sockets are bound to the loopback device for good, and Landlock forbids it to connect them.
 * The keeper connects the very same socket: to a server on the loopback, or to a private listener
 * from which a thread relays to another host. A remote connection is never handed over, because
 * a connected socket can be disconnected and used again, which only Landlock ABI 4 would stop. */
#pragma once

#include "tools/keeper/client.h"

/* Returns a descriptor, or -1 with the cause in the client's reply. */
int network_socket(struct client *client, int family);

/* Leaves in the client's reply what connect would have said. In audit mode it only judges. */
void network_connect(struct client *client, int fd, const union socket_address *address);

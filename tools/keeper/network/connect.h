/* Connecting a confined command's TCP sockets, and making them listen.
 *
 * The command makes its own sockets, but the supervisor or Landlock stops its connect, and seccomp
 * its listen. The keeper makes those calls on the very same socket, and then steps aside. So an
 * allowed connection is the kernel's own, and a server is bound to the loopback device.
 *
 * With neither a supervisor nor Landlock ABI 4, nothing would stop a second connect. A command then
 * gets only sockets that are bound to the loopback for good, and reaches other hosts by a relay. */
#pragma once

#include "tools/keeper/client.h"

/* `type` is SOCK_STREAM or SOCK_DGRAM. Returns -1 with the cause in the client's reply. */
int network_socket(struct client *client, int family, int type);

/* Each leaves in the client's reply what the call would have said. Connecting never waits. */
void network_connect(struct client *client, int fd, const union socket_address *address);
void network_listen(struct client *client, int fd, int backlog);

/* Records the connection of a process that makes its own. `fd` may be negative. `is_audited` has it
 * judged as well. */
void network_observe(struct client *client, int fd, const union socket_address *address,
                     bool is_audited);

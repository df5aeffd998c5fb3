/* Joining a command's socket to the keeper, by a listener that is made for that one connection.
 * Both leave in the client's reply what connect would say of a socket that does not block. */
#pragma once

#include "tools/keeper/client.h"

/* Runs in a thread of the pool. `fd` is the keeper's end, which blocks and is closed afterwards. */
typedef void bridge_service(struct client *client, const struct destination *destination, int fd);

/* The keeper itself answers for `destination`, once the command has sent something, or soon. */
void bridge_to_service(struct client *client, int fd, const struct destination *destination,
                       bridge_service *service);

/* The keeper dials `destination`, which has been permitted, and relays. */
void bridge_to_host(struct client *client, int fd, const struct destination *destination);

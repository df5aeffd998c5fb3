/* The bytes that each process has exchanged with each destination. The keeper does not see them
 * pass, but the kernel tells of every TCP socket as it is destroyed. */
#pragma once

#include "policy/pattern/destination.h"
#include "tools/keeper/client.h"

/* Counts for the client all that `fd` carries. It is recorded soon after the socket closes. */
void traffic_follow(const struct client *client, const struct destination *destination, int fd);

/* Records what is left, also of sockets that are still closing. Call it in the event loop's thread.
 */
void traffic_end(void);

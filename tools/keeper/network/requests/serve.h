/* The connections that the keeper serves itself. Both are services for bridge.h. */
#pragma once

#include "tools/keeper/client.h"

/* As an HTTP proxy, for clients that the library's hooks cannot serve. */
void serve_proxy(struct client *client, const struct destination *destination, int fd);

/* In the place of a destination that has been permitted, and whose requests are to be read. */
void serve_host(struct client *client, const struct destination *destination, int fd);
bool serve_reads_requests(const struct client *client, const struct destination *destination);

/* Refuses the client if it was shown the keeper's certificate, and has sent no request since. */
void serve_recall_distrust(struct client *client);

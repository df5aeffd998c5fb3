/* The keeper as an HTTP proxy, for clients that the library's hooks cannot serve. It judges the
 * host that a request names, and never opens TLS. */
#pragma once

#include "tools/keeper/client.h"

/* Serves one connection to its end. */
void proxy_serve(struct client *client, int fd);

/* The keeper as an HTTP proxy, for clients that the library's hooks cannot serve. It judges the
 * host that a request names, and never opens TLS. */
#pragma once

#include "tools/keeper/client.h"

/* Reads the request, and answers it or starts a relay. */
void proxy_serve(struct client *client, int fd);

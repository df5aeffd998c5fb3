/* The keeper's own connections: to a destination, directly or through the user's proxy. */
#pragma once

#include "tools/keeper/client.h"

enum upstream_use {
    UPSTREAM_DIRECT_CLIENT, /* unguarded, it would have gone past the proxy */
    UPSTREAM_TUNNEL,
    UPSTREAM_PLAIN_HTTP,
};

struct upstream {
    int fd; /* -1 with the cause in the client's reply */
    /* With UPSTREAM_PLAIN_HTTP, when `fd` leads to the user's proxy: the header lines for it. */
    const char *proxy_headers;
};

struct upstream upstream_open(struct client *client, const struct destination *destination,
                              enum upstream_use use);

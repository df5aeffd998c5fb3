/* Sends batches of messages to a syslog collector. */
#pragma once

#include "policy/base/text.h"

enum transport {
    TRANSPORT_TCP,
    TRANSPORT_UDP,
    TRANSPORT_UNIX,
};

struct collector {
    enum transport transport;
    const char *host, *port; /* for a Unix socket, its path and "" */
    struct text batch;       /* messages, each after its length and a space (RFC 6587) */
};

/* Dies if `address` is not one. */
void collector_parse(struct collector *collector, struct arena *arena, const char *address);

void collector_add(struct collector *collector, const struct text *message);

/* Returns NULL once the batch is delivered and emptied, or else what went wrong. */
const char *collector_deliver(struct collector *collector);

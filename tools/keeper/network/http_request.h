/* What a client asks of the keeper's proxy. */
#pragma once

#include "policy/base/text.h"
#include "policy/pattern/destination.h"

struct http_request {
    const char *method, *target, *version;
    struct destination destination;
    struct text headers; /* less those that are meant for a proxy */
    uint64_t body_size;
    bool has_size, is_chunked, upgrades;
};

/* `head` ends in its only empty line, and is cut up. Start with `request->headers.arena` set. */
bool http_request_read(struct arena *arena, char *head, struct http_request *request);

/* The head to send on, unless the method is CONNECT. `proxy_headers` is NULL for the
 * server itself. */
const char *http_request_forwarded(struct arena *arena, struct http_request *request,
                                   const char *proxy_headers);

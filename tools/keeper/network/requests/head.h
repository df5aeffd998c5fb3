/* The heads of HTTP/1 messages. A request is read strictly and written anew, so that the next
 * reader cannot see in it another request than the one that was judged. */
#pragma once

#include "policy/pattern/destination.h"
#include "tools/keeper/network/requests/body.h"

enum {
    LONGEST_HEAD = 64 << 10
};

struct header {
    const char *name, *value;
};

struct http_request {
    const char *method, *version;
    const char *target; /* the path and the query, even if it was sent as a whole URL */
    bool names_destination;
    struct destination destination; /* of CONNECT, or of a whole URL */
    bool is_secure;                 /* that URL is https */
    const char *host;               /* the Host header, or else the URL's; may be NULL */
    const char *upgrade;            /* may be NULL; never to HTTP/2, which carries other requests */
    bool wants_close, wants_keep_alive;
    struct header *headers; /* the others, less those that are meant for a proxy */
    size_t header_count;
    struct body body;
};

struct http_response {
    unsigned status;
    struct body body;
};

/* The size of the head at the start of the buffer, with its empty line; 0 until it is whole. */
size_t head_size(struct evbuffer *buffer);

/* `head` has `size` bytes and then a NUL, and is cut up. Returns NULL, or what is wrong with it. */
const char *http_request_read(struct arena *arena, char *head, size_t size,
                              struct http_request *request);

/* `proxy_headers` is NULL for the server itself. */
const char *http_request_text(struct arena *arena, const struct http_request *request,
                              const char *proxy_headers);

/* False if it is not HTTP. `is_for_head` says that the request's method was HEAD. */
bool http_response_read(struct arena *arena, const char *head, bool is_for_head,
                        struct http_response *response);

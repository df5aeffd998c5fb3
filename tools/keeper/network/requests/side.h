/* One of a conversation's two connections, plain or with TLS. For the loop's thread alone. */
#pragma once

#include <event2/bufferevent.h>
#include <openssl/types.h>
#include <stdbool.h>

struct side {
    struct bufferevent *stream; /* NULL until it is opened */
    struct evbuffer *input, *output;
    SSL *ssl;
    bool is_established; /* its TLS is */
    bool has_ended;      /* nothing more will come */
    bool is_cut;         /* and not by a clean end */
    bool is_deaf;        /* nothing more can be sent, so give it no more output */
    void (*on_change)(void *context);
    void *context;
};

/* Takes over `fd` and `ssl`, even if it fails. `ssl` is NULL for a plain connection. */
bool side_open(struct side *side, int fd, SSL *ssl, bool is_server);
void side_close(struct side *side);

bool side_has_sent_all(const struct side *side);

/* Reads only while little waits in its input and in the other's output. */
void side_keep_pace(struct side *side, const struct side *other);

/* Ends the output once it is sent; call it until the side is deaf. Unless `is_whole`, the peer sees
 * that it was cut short. */
void side_finish(struct side *side, bool is_whole);

/* Its input ends if nothing comes for that long. */
void side_limit_silence(struct side *side, int seconds);

/* Why a side with TLS has failed, or NULL. */
const char *side_tls_failure(const struct side *side);

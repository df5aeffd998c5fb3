/* Inner: one connection of a command's that the keeper serves itself, with the connection that the
 * keeper has made for it. It lives in the loop, but for the jobs that dial. */
#pragma once

#include "shim/ring/record.h"
#include "tools/keeper/client.h"
#include "tools/keeper/network/requests/head.h"
#include "tools/keeper/network/requests/side.h"

enum {
    SIDES = 2
};

enum stage {
    STAGE_GREETING,   /* the first bytes will say whether it is TLS, HTTP or neither */
    STAGE_AWAITING,   /* the next request */
    STAGE_DIALLING,   /* a job has the conversation, and the request waits where it is */
    STAGE_EXCHANGING, /* one request and its response are passing, or bytes that are not HTTP */
    STAGE_CLOSING,
};

/* Where a request goes. A job of the pool fills it in. */
struct route {
    struct destination destination;
    bool is_dialled;
    int fd; /* until it becomes the outer side; -1 if that failed, as the client's reply says */
    const char *proxy_headers; /* see struct upstream */
    bool is_read;              /* its requests are judged and recorded */
    bool is_outside_server;    /* see struct inspection */
};

struct exchange {
    struct body sent, received;
    bool awaits_head, is_for_head, upgrades;
    const char *summary; /* until it is recorded */
    char **swaps;        /* see struct inspection */
};

struct conversation {
    struct client client;
    struct record record; /* what all its records share; set with the first route that is read */
    enum stage stage;
    bool is_proxy; /* each request names its destination; otherwise the route is fixed */
    bool is_tunnel_asked;
    bool has_had_request, is_cut_short, is_over, holds_loop;
    int first_fd; /* the command's, until it becomes the inner side */
    struct event *first_bytes[SIDES];
    struct side inner, outer;
    struct route route;
    struct exchange exchange;
    struct arena lasting, passing;    /* the second is emptied for each request */
    struct conversation *prev, *next; /* while it waits for its turn to dial */
    char memory[1024];
};

/* conversation.c. The first takes over `fd`, and returns NULL if memory has run out. */
struct conversation *conversation_new(const struct client *client, int fd);
void conversation_stop_greeting(struct conversation *conversation);
void conversation_free(struct conversation *conversation);
/* Does all that can be done now. It may free the conversation. */
void conversation_advance(void *conversation);

/* route.c. The first has a job dial, and then goes on. The second answers CONNECT after that. */
void route_dial(struct conversation *conversation);
void route_tunnel(struct conversation *conversation);

/* telling.c. `status` is 0 if no response came. */
void tell_request(struct conversation *conversation, unsigned status);
/* These answer the command, and close. `subject` is the request, if it is known. */
void tell_refusal(struct conversation *conversation, unsigned status, enum reason reason,
                  const char *detail, const char *subject);
void tell_no_route(struct conversation *conversation);
void tell_no_http2(struct conversation *conversation);
/* A command has been shown the keeper's certificate; has sent a request after it; or has left. */
void tell_certificate_shown(const struct conversation *conversation);
void tell_certificate_taken(const struct conversation *conversation);
void tell_certificate_left(struct conversation *conversation);

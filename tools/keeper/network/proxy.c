#include "tools/keeper/network/proxy.h"

#include <string.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/explain.h"
#include "tools/keeper/network/http.h"
#include "tools/keeper/network/http_request.h"
#include "tools/keeper/network/permit.h"
#include "tools/keeper/network/relay.h"
#include "tools/keeper/network/upstream.h"

/* Many clients show only the status line of a failed tunnel, so the reason stands there too. */
static void fail(struct arena *arena, int fd, unsigned status, const char *why)
{
    http_send(fd,
              arena_format(arena,
                           "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                           "Connection: close\r\n\r\n%s\n",
                           status, why, strlen(why) + 1, why));
    /* Closing with a body unread would reset the connection, and the client would lose
     * the reason. */
    shutdown(fd, SHUT_WR);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1}, sizeof(struct timeval));
    while (recv(fd, NULL, LARGEST_HTTP_HEAD, MSG_TRUNC) > 0)
        continue;
}

static void fail_as_replied(struct client *client, int fd, const struct destination *destination)
{
    struct arena *arena = client->arena;
    const struct keeper_reply *reply = &client->reply;
    client_record_refusal(client);
    if (reply->reason)
        fail(arena, fd, 403,
             explain_refusal(
                 arena, &client->guard->session,
                 decision_refusing(arena, (enum reason)reply->reason, reply->text),
                 (char *[]){"connect", (char *)destination_text(arena, destination), NULL}));
    else
        fail(arena, fd, 502,
             arena_format(arena, "shimgate: %s is granted, but cannot be reached: %s",
                          destination_text(arena, destination), strerror(reply->error)));
}

static void forward(struct client *client, int fd, struct http_request *request)
{
    struct arena *arena = client->arena;
    bool is_tunnel = equal(request->method, "CONNECT");
    struct upstream upstream = {-1};
    if (permit_connection(client, &request->destination))
        upstream = upstream_open(client, &request->destination,
                                 is_tunnel ? UPSTREAM_TUNNEL : UPSTREAM_PLAIN_HTTP);
    if (upstream.fd < 0)
        fail_as_replied(client, fd, &request->destination);
    else if (upstream.proxy_headers && request->is_chunked)
        fail(arena, fd, 411,
             "shimgate: plain HTTP through the user's proxy needs a Content-Length");
    else if (is_tunnel ? http_send(fd, "HTTP/1.1 200 Connected\r\n\r\n")
                       : http_send(upstream.fd,
                                   http_request_forwarded(arena, request, upstream.proxy_headers)))
        relay_start(fd, upstream.fd, upstream.proxy_headers ? request->body_size : UINT64_MAX);
    sys_close(upstream.fd);
}

void proxy_serve(struct client *client, int fd)
{
    struct http_request request = {.headers.arena = client->arena};
    char *head = http_read_head(client->arena, fd);
    if (head && http_request_read(client->arena, head, &request))
        forward(client, fd, &request);
    else
        fail(client->arena, fd, 400,
             "shimgate: the proxy takes CONNECT, or a request for an http URL");
}

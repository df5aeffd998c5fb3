#include "tools/keeper/network/proxy.h"

#include <string.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/explain.h"
#include "tools/keeper/network/http.h"
#include "tools/keeper/network/permit.h"
#include "tools/keeper/network/relay.h"
#include "tools/keeper/network/upstream.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct http_request {
    const char *method, *target, *version;
    struct destination destination;
    struct text headers; /* less those that are meant for a proxy */
    uint64_t body_size;
    bool has_size, is_chunked, upgrades;
};

/* Whatever the next proxy might read in another way is refused, since the client could otherwise
 * hide a second request, for another host, in this one. */
static bool read_header(struct http_request *request, char *line)
{
    size_t length = strspn(line, LETTERS "0123456789-_.");
    if (!length || line[length] != ':' || strpbrk(line, "\r\n"))
        return false;
    line[length] = '\0';
    const char *value = line + length + 1 + strspn(line + length + 1, " \t"), *rest = value;
    if (!strcasecmp(line, "Content-Length")) {
        if (request->has_size || !read_number(&rest, 10, &request->body_size) || *rest)
            return false;
        request->has_size = true;
    }
    request->is_chunked |= !strcasecmp(line, "Transfer-Encoding");
    request->upgrades |= !strcasecmp(line, "Upgrade");
    if (strncasecmp(line, "Proxy-", 6) != 0 && strcasecmp(line, "Connection") != 0)
        text_format(&request->headers, "%s: %s\r\n", line, value);
    return true;
}

static char *next_line(char **text)
{
    char *line = *text, *end = strstr(line, "\r\n");
    *end = '\0';
    *text = end + 2;
    return line;
}

static bool read_request(struct arena *arena, char *head, struct http_request *request)
{
    char *line = next_line(&head);
    if (strpbrk(line, "\r\n\t\v\f"))
        return false;
    request->method = strsep(&line, " ");
    request->target = strsep(&line, " ");
    request->version = line;
    if (!line || !is_one_of(line, "HTTP/1.0 HTTP/1.1") || !*request->method ||
        request->method[strspn(request->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")])
        return false;
    if (equal(request->method, "CONNECT"))
        return !destination_read(request->target, &request->destination) &&
               request->destination.kind != HOST_DOMAIN;
    while (*(line = next_line(&head)))
        if (!read_header(request, line))
            return false;
    return starts_with(request->target, "http://") &&
           destination_of_url(arena, request->target, &request->destination);
}

/* Many clients show only the status line of a failed tunnel, so the reason stands there too. */
static void fail(struct arena *arena, int fd, unsigned status, const char *why)
{
    http_send(fd,
              arena_format(arena,
                           "HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                           "Connection: close\r\n\r\n%s\n",
                           status, why, strlen(why) + 1, why));
    /* Closing with a body unread would reset the connection, and the client would lose the reason.
     */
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

/* A server is told to close after one request, since the client may mean its next for another. */
static const char *head_to_forward(struct arena *arena, struct http_request *request,
                                   const char *proxy_headers)
{
    const char *authority = request->target + strlen("http://");
    const char *path = authority + strcspn(authority, "/?#");
    const char *origin =
        proxy_headers
            ? arena_format(arena, "http://%s", destination_text(arena, &request->destination))
            : "";
    return arena_format(arena, "%s %s%s%s %s\r\n%s%sConnection: %s\r\n\r\n", request->method,
                        origin, *path == '/' ? "" : "/", path, request->version,
                        text_string(&request->headers), proxy_headers ?: "",
                        request->upgrades && !proxy_headers ? "Upgrade" : "close");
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
    else if (is_tunnel
                 ? http_send(fd, "HTTP/1.1 200 Connected\r\n\r\n")
                 : http_send(upstream.fd, head_to_forward(arena, request, upstream.proxy_headers)))
        relay(fd, upstream.fd, upstream.proxy_headers ? request->body_size : UINT64_MAX);
    sys_close(upstream.fd);
}

void proxy_serve(struct client *client, int fd)
{
    struct http_request request = {.headers.arena = client->arena};
    char *head = http_read_head(client->arena, fd);
    if (head && read_request(client->arena, head, &request))
        forward(client, fd, &request);
    else
        fail(client->arena, fd, 400,
             "shimgate: the proxy takes CONNECT, or a request for an http URL");
}

#include "tools/keeper/network/http_request.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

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

bool http_request_read(struct arena *arena, char *head, struct http_request *request)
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

/* A server is told to close after one request, since the client may mean its next for another. */
const char *http_request_forwarded(struct arena *arena, struct http_request *request,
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

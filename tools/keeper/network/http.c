#include "tools/keeper/network/http.h"

#include <string.h>
#include <sys/socket.h>

char *http_read_head(struct arena *arena, int fd)
{
    char *head = arena_alloc(arena, LARGEST_HTTP_HEAD + 1);
    for (size_t length = 0; length < LARGEST_HTTP_HEAD;) {
        ssize_t seen = recv(fd, head + length, LARGEST_HTTP_HEAD - length, MSG_PEEK);
        if (seen <= 0)
            break;
        size_t from = length < 3 ? 0 : length - 3;
        const char *end = memmem(head + from, length + (size_t)seen - from, "\r\n\r\n", 4);
        size_t wanted = end ? (size_t)(end + 4 - head) - length : (size_t)seen;
        if (recv(fd, head + length, wanted, MSG_WAITALL) != (ssize_t)wanted)
            break;
        length += wanted;
        head[length] = '\0';
        if (end)
            return strlen(head) == length ? head : NULL;
    }
    return NULL;
}

bool http_send(int fd, const char *text)
{
    return send(fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

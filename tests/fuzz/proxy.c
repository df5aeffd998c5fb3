/* Any head at the keeper's proxy: what is sent on must be one request, for the host that was
 * judged. */
#include <stdlib.h>
#include <string.h>

#include "tools/keeper/network/http_request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_forwarded(struct arena *arena, struct http_request *request)
{
    char *head = arena_string(arena, http_request_forwarded(arena, request, ""));
    if (strstr(head, "\r\n\r\n")[4])
        abort();
    for (const char *at = head; (at = strpbrk(at, "\r\n")); at += 2)
        if (!starts_with(at, "\r\n"))
            abort();
    struct http_request again = {.headers.arena = arena};
    if (!http_request_read(arena, head, &again) || again.body_size != request->body_size ||
        !equal(destination_text(arena, &again.destination),
               destination_text(arena, &request->destination)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    char *head = arena_format(&arena, "%s\r\n\r\n", arena_copy(&arena, (const char *)data, size));
    strstr(head, "\r\n\r\n")[4] = '\0';
    struct http_request request = {.headers.arena = &arena};
    if (http_request_read(&arena, head, &request) && !equal(request.method, "CONNECT"))
        check_forwarded(&arena, &request);
    arena_release(&arena);
    return 0;
}

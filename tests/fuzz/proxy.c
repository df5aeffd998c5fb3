/* Any bytes from a command or a server. What is sent on must read as the very request that was
 * judged, however the bytes arrive, and a path that matches must not climb out. */
#include <stdlib.h>
#include <string.h>

#include "policy/base/text.h"
#include "tools/keeper/network/requests/head.h"
#include "tools/keeper/network/requests/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static char *take_head(struct arena *arena, struct evbuffer *input, size_t *size)
{
    *size = head_size(input);
    char *head = arena_alloc(arena, *size + 1);
    evbuffer_remove(input, head, *size);
    return head;
}

/* The body as it is sent on, when it arrives in pieces of that size. */
static struct evbuffer *passed(struct body *body, struct evbuffer *input, size_t piece)
{
    struct evbuffer *arrived = evbuffer_new(), *output = evbuffer_new();
    const uint8_t *bytes = evbuffer_pullup(input, -1);
    body_pass(body, arrived, output);
    for (size_t at = 0, size = evbuffer_get_length(input); at < size; at += piece) {
        evbuffer_add(arrived, bytes + at, size - at < piece ? size - at : piece);
        body_pass(body, arrived, output);
    }
    evbuffer_free(arrived);
    return output;
}

static void require_same(struct evbuffer *one, struct evbuffer *other)
{
    size_t size = evbuffer_get_length(one);
    require(size == evbuffer_get_length(other));
    require(!size || !memcmp(evbuffer_pullup(one, -1), evbuffer_pullup(other, -1), size));
}

static void check_body(struct body first, struct evbuffer *input)
{
    struct body whole = first, dribbled = first, again = first;
    struct evbuffer *at_once = passed(&whole, input, 1 << 20),
                    *slowly = passed(&dribbled, input, 1);
    struct evbuffer *twice = passed(&again, at_once, 1 << 20);
    require(whole.state == dribbled.state);
    require((whole.state == BODY_DONE) == (again.state == BODY_DONE));
    require_same(at_once, slowly);
    require_same(at_once, twice);
    evbuffer_free(at_once);
    evbuffer_free(slowly);
    evbuffer_free(twice);
}

static void check_head(struct arena *arena, const struct http_request *request)
{
    const char *sent = http_request_text(arena, request, request->names_destination ? "" : NULL);
    require(!strstr(sent, "\r\n\r\n")[4]);
    struct http_request again;
    require(!http_request_read(arena, arena_string(arena, sent), strlen(sent), &again));
    require(equal(sent, http_request_text(arena, &again, again.names_destination ? "" : NULL)));
    require(again.body.state == request->body.state && again.body.left == request->body.left);
}

static void check_path(struct arena *arena, const char *path)
{
    url_path_matches(arena, path, "/a/b");
    if (url_path_problem(arena, path) || !url_path_matches(arena, "/a/*/**", path))
        return;
    const char *folder = arena_format(arena, "%s/", path);
    require(!strstr(folder, "/../") && !strcasestr(folder, "/%2e%2e/") &&
            !strstr(folder, "\\..\\"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct evbuffer *input = evbuffer_new();
    evbuffer_add(input, data, size);
    char *head = take_head(&arena, input, &size);
    struct http_response response;
    struct http_request request;
    if (http_response_read(&arena, head, false, &response)) {
        check_body(response.body, input);
    } else if (!http_request_read(&arena, head, size, &request) &&
               !equal(request.method, "CONNECT")) {
        check_head(&arena, &request);
        check_body(request.body, input);
        check_path(&arena, request.target);
    }
    evbuffer_free(input);
    arena_release(&arena);
    return 0;
}

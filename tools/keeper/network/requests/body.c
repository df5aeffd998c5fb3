#include "tools/keeper/network/requests/body.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_LINE = 16 << 10,
    MOST_SIZE_DIGITS = 15
};

static enum body_state pass_size(struct body *body, const char *line, struct evbuffer *to)
{
    size_t digits = strspn(line, "0123456789abcdefABCDEF");
    char next = line[digits + strspn(line + digits, " \t")];
    if (!digits || digits > MOST_SIZE_DIGITS || (next && next != ';'))
        return BODY_BROKEN;
    body->left = strtoull(line, NULL, 16);
    evbuffer_add_printf(to, "%" PRIx64 "\r\n", body->left);
    return body->left ? BODY_CHUNK : BODY_TRAILERS;
}

static enum body_state pass_line(struct body *body, const char *line, struct evbuffer *to)
{
    if (body->state == BODY_CHUNK_SIZE)
        return pass_size(body, line, to);
    if (body->state == BODY_CHUNK_END && *line)
        return BODY_BROKEN;
    if (!*line || body->keeps_trailers)
        evbuffer_add_printf(to, "%s\r\n", line);
    if (body->state == BODY_CHUNK_END)
        return BODY_CHUNK_SIZE;
    return *line ? BODY_TRAILERS : BODY_DONE;
}

/* These two return whether their part is over. */
static bool take_line(struct body *body, struct evbuffer *from, struct evbuffer *to)
{
    size_t length;
    char *line = evbuffer_readln(from, &length, EVBUFFER_EOL_CRLF_STRICT);
    if (!line) {
        if (evbuffer_get_length(from) > LONGEST_LINE + 1)
            body->state = BODY_BROKEN;
        return false;
    }
    bool is_plain = length <= LONGEST_LINE && strcspn(line, "\r\n") == length;
    body->state = is_plain ? pass_line(body, line, to) : BODY_BROKEN;
    free(line);
    return true;
}

static bool take_bytes(struct body *body, struct evbuffer *from, struct evbuffer *to)
{
    size_t size = evbuffer_get_length(from);
    if (size > body->left)
        size = body->left;
    body->left -= size;
    if (size && evbuffer_remove_buffer(from, to, size) != (int)size)
        body->state = BODY_BROKEN;
    else if (!body->left)
        body->state = body->state == BODY_CHUNK ? BODY_CHUNK_END : BODY_DONE;
    return !body->left;
}

void body_pass(struct body *body, struct evbuffer *from, struct evbuffer *to)
{
    if (body->state == BODY_UNTIL_END) {
        evbuffer_add_buffer(to, from);
        return;
    }
    bool goes_on = true;
    while (goes_on && body->state != BODY_DONE && body->state != BODY_BROKEN) {
        bool is_data = body->state == BODY_COUNTED || body->state == BODY_CHUNK;
        goes_on = (is_data ? take_bytes : take_line)(body, from, to);
    }
}

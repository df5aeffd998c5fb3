/* Passing on the body of one HTTP/1 message as it arrives, and not a byte more. The sizes of chunks
 * are written anew, without their extensions. */
#pragma once

#include <event2/buffer.h>
#include <stdbool.h>
#include <stdint.h>

enum body_state {
    BODY_DONE,
    BODY_COUNTED,
    BODY_UNTIL_END,
    BODY_CHUNK_SIZE,
    BODY_CHUNK,
    BODY_CHUNK_END,
    BODY_TRAILERS,
    BODY_BROKEN,
};

struct body {
    enum body_state state;
    uint64_t left; /* of BODY_COUNTED or BODY_CHUNK */
    bool keeps_trailers;
};

void body_pass(struct body *body, struct evbuffer *from, struct evbuffer *to);

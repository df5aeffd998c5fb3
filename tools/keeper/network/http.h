/* The little of HTTP that asking the user's proxy for a tunnel needs. */
#pragma once

#include "policy/base/arena.h"

enum {
    LARGEST_HTTP_HEAD = 64 << 10
};

/* Up to and with the empty line, and not a byte more. NULL if it ends early or is too long. */
char *http_read_head(struct arena *arena, int fd);

bool http_send(int fd, const char *text);

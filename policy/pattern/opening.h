/* One item of `grant credential` or `grant request`. The keeper reads the requests to its host. */
#pragma once

#include "policy/pattern/destination.h"

struct opening {
    const char *name; /* the variable; or the method, where "*" is any */
    struct destination destination;
    const char *path; /* a glob; NULL for a credential */
    bool is_secure;
};

/* Reads "NAME DESTINATION" or "METHOD URL". Returns NULL, or what is wrong with the text. */
const char *opening_read(struct arena *arena, const char *text, struct opening *opening);

/* As the grant would name it. */
const char *opening_text(struct arena *arena, const struct opening *opening);

/* The seccomp program that closes a command's network, for whoever installs it. */
#pragma once

#include "policy/judge/judge.h"
#include "shim/confine/bpf.h"

enum {
    FILTER_LENGTH = 67
};

#if defined(__x86_64__)
enum {
    COMPAT_CONNECT = 362,
    COMPAT_LISTEN = 363
};
#else
enum {
    COMPAT_CONNECT = 283,
    COMPAT_LISTEN = 284
};
#endif

/* `action` is taken on what a command may not do. The last instruction allows all else, so another
 * program may take its place. */
void filter_write(struct filter_instruction *program, enum confine_network network, bool makes_tcp,
                  uint32_t action);

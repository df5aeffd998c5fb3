/* The seccomp program that closes a command's network, for whoever installs it. */
#pragma once

#include "policy/judge/judge.h"
#include "shim/confine/bpf.h"

enum {
    FILTER_LENGTH = 48
};

/* `action` is taken on what a command may not do. The last instruction allows all else, so another
 * program may take its place. */
void filter_write(struct filter_instruction *program, enum confine_network network,
                  uint32_t action);

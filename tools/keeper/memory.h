/* Reading another process's memory. The first failure sticks, and later reads give zeroes. */
#pragma once

#include <stdint.h>

#include "policy/base/arena.h"

struct memory {
    struct arena *arena;
    int pid;
    unsigned word_size;
    int error; /* EFAULT or E2BIG, as execve would say; EPERM or ESRCH for the process itself */

    size_t taken;
    struct cached_block {
        uint64_t address;
        char *bytes;
    } cache[16];
};

void memory_read(struct memory *memory, uint64_t address, void *out, size_t size);
uint64_t memory_word(struct memory *memory, uint64_t address);

/* Neither returns NULL. A vector at address 0 is empty. */
char *memory_string(struct memory *memory, uint64_t address);
char **memory_vector(struct memory *memory, uint64_t address);

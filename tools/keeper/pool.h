/* Threads that wait for work. One is always free, so a slow job holds up no other.
 * An event loop would not do: jobs block in the resolver, in ptrace and on a person's answer. */
#pragma once

#include <stdatomic.h>

#include "policy/base/arena.h"

struct pool {
    void *(*take)(struct arena *arena); /* waits for a job; NULL if that failed */
    void (*serve)(struct arena *arena, void *job);
    atomic_int idle;
};

/* Both return an errno. A thread has every signal blocked that its maker has. */
int pool_start(struct pool *pool);
int thread_start(void *(*work)(void *context), void *context);

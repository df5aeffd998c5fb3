#include "tools/keeper/pool.h"

#include <pthread.h>
#include <unistd.h>

enum {
    STACK_SIZE = 1 << 20,
    USUAL_MEMORY = 256 << 10,
    MOST_IDLE = 3,
    RETRY_MICROSECONDS = 1000
};

int thread_start(void *(*work)(void *context), void *context)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int error = pthread_create(&thread, &attributes, work, context);
    pthread_attr_destroy(&attributes);
    return error;
}

static void *work(void *context)
{
    struct pool *pool = context;
    char memory[USUAL_MEMORY];
    for (;;) {
        struct arena arena = arena_over(memory, sizeof memory);
        void *job = pool->take(&arena);
        if (!job) {
            usleep(RETRY_MICROSECONDS);
            continue;
        }
        if (--pool->idle == 0)
            pool_start(pool);
        pool->serve(&arena, job);
        arena_release(&arena);
        if (pool->idle >= MOST_IDLE)
            return NULL;
        pool->idle++;
    }
}

int pool_start(struct pool *pool)
{
    pool->idle++;
    int error = thread_start(work, pool);
    pool->idle -= error != 0;
    return error;
}

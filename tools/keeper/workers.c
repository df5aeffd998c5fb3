#include "tools/keeper/workers.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "tools/keeper/exec.h"
#include "tools/keeper/registry.h"
#include "tools/keeper/request.h"

enum {
    STACK_SIZE = 1 << 20,
    USUAL_MEMORY = 256 << 10,
    MOST_IDLE = 3,
    RETRY_MICROSECONDS = 1000
};

static struct {
    struct supervision supervision;
    int listener;
    atomic_int idle;
} pool;

static int add_worker(void);

static void handle(void *context)
{
    struct tracee *tracee = context;
    if (tracee->call.kind == TRAPPED_RECORD)
        trap_answer(&tracee->call,
                    request_take_record(tracee->arena, &tracee->call, pool.supervision.guard));
    else
        supervise_exec(&pool.supervision, tracee);
}

static void sweep(void *arena)
{
    registry_sweep(arena);
}

static void serve(struct tracee *tracee)
{
    if (!tracee_claim(tracee))
        return;
    if (!arena_try(tracee->arena, handle, tracee)) {
        if (tracee->phase == TRACEE_WAITING)
            trap_answer(&tracee->call, ENOMEM);
        else
            tracee_kill(tracee);
    }
    tracee_release(tracee);
    arena_try(tracee->arena, sweep, tracee->arena);
}

static void *work(void *unused)
{
    char memory[USUAL_MEMORY];
    for (;;) {
        struct arena arena = arena_over(memory, sizeof memory);
        struct tracee tracee = {.arena = &arena};
        if (trap_receive(pool.listener, &tracee.call) != 0) {
            usleep(RETRY_MICROSECONDS);
            continue;
        }
        if (--pool.idle == 0)
            add_worker();
        serve(&tracee);
        arena_release(&arena);
        if (pool.idle >= MOST_IDLE)
            return unused;
        pool.idle++;
    }
}

static int add_worker(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pool.idle++;
    int error = pthread_create(&thread, &attributes, work, NULL);
    pool.idle -= error != 0;
    pthread_attr_destroy(&attributes);
    return error;
}

int workers_start(const struct guard *guard, int listener, int first)
{
    pool.supervision.guard = guard;
    pool.supervision.first = first;
    pool.listener = listener;
    trap_tune(listener);
    return add_worker();
}

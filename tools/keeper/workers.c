#include "tools/keeper/workers.h"

#include <errno.h>

#include "tools/keeper/exec.h"
#include "tools/keeper/network/trapped.h"
#include "tools/keeper/pool.h"
#include "tools/keeper/registry.h"
#include "tools/keeper/request.h"

static struct {
    struct supervision supervision;
    int listener;
} workers;

static void handle(void *context)
{
    struct tracee *tracee = context;
    if (tracee->call.kind == TRAPPED_RECORD)
        trap_answer(&tracee->call,
                    request_take_record(tracee->arena, &tracee->call, workers.supervision.guard));
    else if (tracee->call.kind >= TRAPPED_SOCKET)
        network_serve_trapped(tracee->arena, workers.supervision.guard, &tracee->call);
    else
        supervise_exec(&workers.supervision, tracee);
}

static void sweep(void *arena)
{
    registry_sweep(arena);
}

static void serve(struct arena *arena, void *job)
{
    struct tracee *tracee = job;
    if (!tracee_claim(tracee))
        return;
    if (!arena_try(arena, handle, tracee)) {
        if (tracee->phase == TRACEE_WAITING)
            trap_answer(&tracee->call, ENOMEM);
        else
            tracee_kill(tracee);
    }
    tracee_release(tracee);
    arena_try(arena, sweep, arena);
}

static void *take(struct arena *arena)
{
    struct tracee *tracee = ARENA_NEW(arena, struct tracee, 1);
    tracee->arena = arena;
    return trap_receive(workers.listener, &tracee->call) == 0 ? tracee : NULL;
}

int workers_start(const struct guard *guard, int listener, int first)
{
    static struct pool pool = {take, serve};
    workers.supervision.guard = guard;
    workers.supervision.first = first;
    workers.listener = listener;
    trap_tune(listener);
    return pool_start(&pool);
}

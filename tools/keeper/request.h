/* Reading what a trapped thread asks for. */
#pragma once

#include "shim/guard/guard.h"
#include "tools/keeper/task.h"
#include "tools/keeper/trap.h"

struct request {
    struct attempt attempt;
    struct task task;
};

/* Returns 0, the errno that the exec has earned, or EPERM if the process cannot be read. */
int request_read_exec(struct arena *arena, const struct trapped *call, uint64_t session,
                      struct request *request);

/* Appends the record that the library hands over, as the calling process's. Returns an errno. */
int request_take_record(struct arena *arena, const struct trapped *call, const struct guard *guard);

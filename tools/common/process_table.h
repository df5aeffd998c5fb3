/* One pointer for each process in a log. A pid means something only within its session, which may
 * be on another machine. */
#pragma once

#include <stdint.h>

#include "policy/base/arena.h"

/* Start as {.arena = arena}. */
struct process_table {
    struct arena *arena;
    struct process_entry *entries;
};

/* Where the process's pointer is kept. It starts as NULL, and lasts as long as the arena. */
void **process_table_slot(struct process_table *table, uint64_t session, uint64_t pid);

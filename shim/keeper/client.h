/* Asking the keeper. Safe after vfork. */
#pragma once

#include "shim/guard/guard.h"
#include "shim/keeper/protocol.h"

/* Fills in who is asking. `given` may be -1, and `received` NULL. A keeper that cannot be reached
 * makes a reply with REASON_KEEPER. */
struct keeper_reply keeper_call(struct arena *arena, const struct guard *guard,
                                struct keeper_request *request, int given, int *received);

/* Has the keeper record this process's end. `call` is NULL for the agent. Neither of
 * these waits. */
void keeper_watch_me(struct arena *arena, const struct guard *guard, const char *call);
void keeper_tell_end(struct arena *arena, const struct guard *guard, int pid, int wait_status);

/* The proof of what a child with these restrictions may reach. 0 if it needs or can have none. */
uint64_t keeper_ticket(struct arena *arena, const struct guard *guard,
                       const struct restriction *child);

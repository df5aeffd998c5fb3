/* Asking the keeper. Safe after vfork. */
#pragma once

#include "shim/guard/guard.h"
#include "shim/keeper/protocol.h"

/* `given` may be -1, and `received` NULL. A keeper that cannot be reached
 * makes a reply with REASON_KEEPER. */
struct keeper_reply keeper_call(struct arena *arena, const struct guard *guard,
                                struct keeper_request *request, int given, int *received);

/* Says that this process has, or is about to have, `state`. It fills in the rest of the declaration
 * from that. If the keeper does not hear it, the process gets only what every command has. */
struct keeper_reply keeper_declare(struct arena *arena, const struct guard *guard,
                                   const struct process_state *state,
                                   struct keeper_request request);

/* Whether commands get their TCP sockets from the keeper: see tools/keeper/network/connect.h. */
bool keeper_hands_out_sockets(const struct guard *guard);

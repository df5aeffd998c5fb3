/* The keeper's answers to requests about checkpoints. */
#pragma once

#include "tools/keeper/client.h"

/* Under `run --isolate`, nothing inside may write the store, so a keeper outside takes the
 * checkpoints. This holds the path of its socket. */
#define OUTER_KEEPER_VARIABLE "SHIMGATE_OUTER_KEEPER"

/* Returns at once. */
void checkpoints_start(const struct guard *guard);

/* Reads the request's parcel from the connection. `pidfd` is the descriptor that came with it. */
void checkpoints_answer(struct client *client, int connection, const struct keeper_request *request,
                        int pidfd);

/* For `shimgate undo` and `diff`, which are of no session. */
void checkpoints_store(struct arena *arena, bool is_undo);

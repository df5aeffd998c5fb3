/* The keeper's part in checkpoints: one as the session starts, and one for each request. */
#pragma once

#include "tools/keeper/client.h"

/* Under `run --isolate`, nothing inside may write the store, so a keeper outside takes the
 * checkpoints. This holds the path of its socket. */
#define OUTER_KEEPER_VARIABLE "SHIMGATE_OUTER_KEEPER"

/* Returns at once. */
void checkpoints_start(const struct guard *guard);

/* Reads the request's parcel from the connection, and saves what it names. */
void checkpoints_answer(struct client *client, int connection,
                        const struct keeper_request *request);

/* Gives up the session's first checkpoint, if that is still being taken. */
void checkpoints_abandon_start(void);

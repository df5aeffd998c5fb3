/* Serving the file calls that the supervisor stops (filter.h), and those that the library tells of
 * where there is none. */
#pragma once

#include "tools/keeper/client.h"
#include "tools/keeper/trap.h"

/* Sees each trapped call first. Returns whether it has answered it. */
bool files_serve(struct arena *arena, const struct guard *guard, const struct trapped *call);

/* KEEPER_AGENT_CHANGES. */
void files_hear(const struct client *client, int connection, const struct keeper_request *request);

/* The keeper's verdicts on destinations. Each returns false after filling in the client's reply. */
#pragma once

#include "tools/keeper/client.h"

/* Reads where the agent is set to find its model. The arena has to last. */
void permit_prepare(struct arena *arena, const struct guard *guard, char *const *envp);

/* All that an agent under `confine agent-network` may reach, one a line. */
const char *permit_agents_destinations(const struct client *client);

/* Only answers, and asks nobody. */
bool permit_is_granted(const struct client *client, const struct destination *wanted);

/* Whether the name may be given an address. Its port may not be known yet. */
bool permit_look_up(struct client *client, const struct destination *host);

/* Whether the client may connect there, which is then recorded. */
bool permit_connection(struct client *client, const struct destination *wanted);

/* Whether a name that is permitted may lead to this address. */
bool permit_resolved(struct client *client, const struct destination *address);

/* Keeps the agent's work in the session, and other work out of it. An agent hands work over by
 * connecting to a copy of itself, so no connection may join a copy inside to one outside. What
 * else the agent talks to, such as an editor or a model, is left alone.
 *
 * Both functions return false after refusing, with the reason in the client's reply. In audit mode
 * they refuse too, since work that crossed over would be missing from the log. */
#pragma once

#include "tools/keeper/copies.h"

/* If the agent has turned to a daemon outside, it is also ended. */
bool daemons_allow_connect(const struct agent_process *agent, const struct sockaddr *address,
                           size_t size);

/* `listener` is the inode of the socket that the connection came to. */
bool daemons_allow_accepted(const struct agent_process *agent, uint32_t listener, int connection);

/* Answers KEEPER_AGENT_CONNECTS and KEEPER_AGENT_ACCEPTED. */
void daemons_answer(struct client *client, const struct keeper_request *request, int given);

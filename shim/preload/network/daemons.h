/* Has the keeper judge the agent's own connections: see tools/keeper/daemons.h. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Keeps errno. With no keeper to ask, the answer is yes. */
bool agent_may_connect(const struct sockaddr *address, socklen_t size);

/* Under the supervisor: the agent's accept. Who has connected is known only afterwards, so the
 * keeper makes the call itself, and hands on the connections that daemons.h allows. */
#pragma once

#include "tools/keeper/copies.h"
#include "tools/keeper/trap.h"

void accept_for_agent(const struct agent_process *agent, const struct trapped *call);

/* Carrying out an allowed call on the very file that was judged.
 *
 * A command in the background could put a link in the way between the verdict and the call, and so
 * have the agent, which is not confined, act for it. So the keeper makes the call itself, on the
 * resolved path and with links forbidden. It does so only where it has just the agent's rights. */
#pragma once

#include "shim/guard/agent_files.h"
#include "tools/keeper/trap.h"

/* Returns whether it has answered the call. */
bool pinned_carry_out(const struct judge *judge, const struct trapped *call,
                      const struct agent_call *made);

/* A process of the agent's is giving up rights that the keeper has. */
void pinned_give_up(void);

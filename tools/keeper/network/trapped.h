/* Under the supervisor: the socket calls that no hook has taken to the keeper, as those of a static
 * program. A command whose network the keeper serves has no filter of its own, so what that would
 * refuse is refused here. */
#pragma once

#include "shim/guard/guard.h"
#include "tools/keeper/trap.h"

void network_serve_trapped(struct arena *arena, const struct guard *guard,
                           const struct trapped *call);

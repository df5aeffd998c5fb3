/* Under the supervisor: the socket calls that no hook has taken to the keeper, as those of a static
 * program. Letting one through gives nothing away, since the command's own layers still hold it. */
#pragma once

#include "shim/guard/guard.h"
#include "tools/keeper/trap.h"

void network_serve_trapped(struct arena *arena, const struct guard *guard,
                           const struct trapped *call);

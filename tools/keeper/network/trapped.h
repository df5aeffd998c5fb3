/* Under the supervisor: the socket calls of every program, static or dynamic. A command whose
 * network the keeper serves has no filter of its own, so what that would refuse is refused here.
 *
 * A call that is let through takes its descriptor afresh, and another thread may have put a TCP
 * socket there. So where Landlock would not stop that, the keeper makes the call on its own copy
 * even of a Unix socket, unless the caller has its descriptors to itself. */
#pragma once

#include "shim/guard/guard.h"
#include "tools/keeper/tracee.h"

void network_serve_trapped(struct tracee *tracee, const struct guard *guard);

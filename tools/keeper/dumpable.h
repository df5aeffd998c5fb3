/* Keeping a process readable as it changes its ids, for a supervisor that has to borrow them. The
 * kernel makes it undumpable until its next exec, and the supervisor has to read that very exec. */
#pragma once

#include "tools/keeper/tracee.h"

/* Lets the trapped call change the ids. The tracee is claimed, and the caller releases it. */
void dumpable_keep(struct tracee *tracee);

/* Threads that answer the listener. One is always free, so a slow exec holds up no other. */
#ifndef TOOLS_KEEPER_WORKERS_H
#define TOOLS_KEEPER_WORKERS_H

#include "shim/guard/guard.h"

/* `first` is the process that is to become the agent. Returns an errno. */
int workers_start(const struct guard *guard, int listener, int first);

#endif

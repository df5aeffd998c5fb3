/* Threads that answer the listener. One is always free, so a slow exec holds up no other. */
#pragma once

#include "shim/guard/guard.h"

/* `first` is the process that is to become the agent. Returns an errno. */
int workers_start(const struct guard *guard, int listener, int first);

/* Threads that answer the listener. */
#pragma once

#include "shim/guard/guard.h"

/* `first` is the process that is to become the agent. Returns an errno. */
int workers_start(const struct guard *guard, int listener, int first);

/* Keeps the variables that `withhold` names, as the agent started with them. A credential has its
 * placeholder. */
#pragma once

#include "tools/keeper/client.h"

/* Returns a file of them, each ended by a NUL, or -1. Only a process that the kernel does not
 * confine is served, which means a shell or wrapper in which the library decides who gets which. */
int withheld_open(struct client *client);

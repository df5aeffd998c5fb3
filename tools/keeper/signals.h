/* Passes a signal from one of the session's commands to another. See shim/confine/badge.h. */
#pragma once

#include "tools/keeper/client.h"

/* `process` is a pidfd. */
void signal_pass_on(struct client *client, int process, int signal);

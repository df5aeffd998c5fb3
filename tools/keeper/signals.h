/* Passes a signal from one of the session's commands to another. Landlock lets a command signal
 * only what it has started itself, and one domain for the whole session would hold the agent too.
 */
#pragma once

#include "tools/keeper/client.h"

/* `process` is a pidfd. */
void signal_pass_on(struct client *client, int process, int signal);

/* The process that a descriptor of `holder` stands for: -1 if it has ended, 0 if it is no pidfd. */
int signal_target_of(struct arena *arena, int holder, int pidfd);

/* How the keeper's process starts, and when one that is nobody's parent may end. */
#pragma once

#include "policy/judge/judge.h"

/* Closes its memory to commands, and takes as many descriptors as it may. */
void lifetime_begin(const char *name);

/* Remembers a caller, since servers often overwrite the environment by which they are found. */
void lifetime_note(int pid);

/* Around work that has to outlast the process that asked for it, such as relaying its
 * last bytes. */
void lifetime_hold(void);
void lifetime_release(void);

/* Returns once the session's last process has ended. */
void lifetime_wait(struct arena *arena, const struct session *session);

/* Gives held work a few seconds to end. */
void lifetime_drain(void);

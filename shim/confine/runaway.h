/* Keeps a command that runs away from taking the agent or the machine with it. Both settings are
 * given to the first process of a call and inherited from there. They stop accidents: a command may
 * raise its own limit again. Safe after vfork, and `pid` is 0 for the caller. */
#pragma once

#include "policy/base/arena.h"

#include <stdint.h>

/* The kernel then ends it before any other process, should memory run out. */
void runaway_yield_memory(struct arena *arena, int pid);

/* No file of its can then grow past nine tenths of what is free on that folder's disk. */
void runaway_limit_files(int pid, const char *folder);

/* The caller's limit on a file's size, if it is that one. Otherwise 0. */
uint64_t runaway_file_limit(void);

/* Whether a file may have grown to that limit on the disk of the working folder. */
bool runaway_has_filled_disk(uint64_t limit);

/* A file that is only given a size takes no room, so the caller's limit makes way for it. */
void runaway_allow_size(uint64_t size);

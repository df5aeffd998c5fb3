/* Room for recursion, where the caller may be a thread with a stack of 16 KiB. */
#pragma once

#include <stdbool.h>

/* Runs `work` on a stack of its own. False if there is no memory for one. */
bool stack_run(void (*work)(void *context), void *context);

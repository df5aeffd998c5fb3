/* The supervisor is the agent's parent and adopts every orphan, since Yama lets a process trace
 * only its descendants. It lives as long as any of them. */
#pragma once
#include "shim/guard/guard.h"

/* The agent's wait statuses go to `reports`. It is killed if `launcher` dies first. */
void reaper_begin(const struct guard *guard, int launcher, int agent, int reports);

/* For whichever thread has reaped a process. Exits if that was the last. */
void reaper_note_end(int pid, int status);

__attribute__((noreturn)) void reaper_watch(void);

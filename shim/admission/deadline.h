/* Wall-time limits: what the watchdog says and records when one runs out. */
#pragma once

#include "shim/guard/report.h"
#include "shim/timer/watchdog.h"

/* Starts a watchdog that reports with `command`, whose detail names the limit. Failure
 * is -errno. */
int deadline_start(struct arena *arena, const struct guard *guard, const struct record *command,
                   struct watchdog *watchdog);

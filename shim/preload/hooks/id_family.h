/* The hooks on the calls that change a process's ids. */
#pragma once

#include <stdbool.h>

/* Before a change of ids: whether to make the process dumpable again after it. Safe after vfork. */
bool ids_must_stay_dumpable(void);

/* The supervisor may be unable to read a process whose ids differ among themselves. If so, this
 * gives up the saved ones, as the exec would. False if that is not enough. */
bool ids_settle_for_exec(void);

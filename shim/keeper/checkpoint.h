/* Having the keeper save what a command could destroy. Safe after vfork. */
#pragma once

#include <time.h>

#include "policy/base/sys.h"
#include "shim/guard/guard.h"

#define SECOND_NS INT64_C(1000000000)

/* Waits for the checkpoint of `decision->discards`, and records it or its failure. `shown` is the
 * command for the listing. Returns the cause if it failed and the command must not run; else NULL.
 */
const char *keeper_checkpoint(struct arena *arena, const struct guard *guard,
                              const struct attempt *attempt, const struct decision *decision,
                              char *const *shown);

static inline int64_t time_in_ns(struct statx_timestamp time)
{
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

static inline int64_t clock_in_ns(clockid_t clock)
{
    struct timespec now = {0};
    SYS(clock_gettime, clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* Whether the running script or build made the file itself, so that it is nobody's work. */
static inline bool is_scratch(const struct statx *status, int64_t scratch_after_ns)
{
    return scratch_after_ns && (status->stx_mask & STATX_BTIME) &&
           time_in_ns(status->stx_btime) > scratch_after_ns;
}

#include "shim/confine/badge.h"

#include <sys/resource.h>

#include "policy/base/sys.h"

uint64_t badge_of(int pid)
{
    struct rlimit limit = {0};
    SYS(prlimit64, pid, RLIMIT_LOCKS, NULL, &limit);
    return limit.rlim_max;
}

void badge_give(int pid, uint64_t badge)
{
    struct rlimit limit = {0};
    SYS(prlimit64, pid, RLIMIT_LOCKS, NULL, &limit);
    limit = (struct rlimit){limit.rlim_cur < badge ? limit.rlim_cur : badge, badge};
    SYS(prlimit64, pid, RLIMIT_LOCKS, &limit, NULL);
}

#include "shim/confine/runaway.h"

#include <sys/resource.h>
#include <sys/statfs.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"

enum {
    /* `ulimit` counts in blocks, so a limit that ends in these bits is not the user's. */
    OWN_LIMIT_BITS = 511,
    /* On a full disk, commands must still run in order to make room. */
    LEAST_FILE_LIMIT = 1 << 20 | OWN_LIMIT_BITS,
    SPARED_SHARE = 10,
    READ_ONLY = 1
};

void runaway_yield_memory(struct arena *arena, int pid)
{
    const char *process = pid ? arena_format(arena, "%d", pid) : "self";
    int fd = sys_open(arena_format(arena, "/proc/%s/oom_score_adj", process), O_WRONLY, 0);
    if (fd >= 0)
        SYS(write, fd, "1000", 4);
    sys_close(fd);
}

/* UINT64_MAX for a file system that does not say, or that nothing can fill. */
static uint64_t free_bytes(const char *folder)
{
    struct statfs disk = {0};
    if (SYS(statfs, folder, &disk) < 0 || !disk.f_blocks || (disk.f_flags & READ_ONLY))
        return UINT64_MAX;
    return disk.f_bavail * (uint64_t)disk.f_frsize;
}

void runaway_limit_files(int pid, const char *folder)
{
    uint64_t room = free_bytes(folder), most = (room - room / SPARED_SHARE) | OWN_LIMIT_BITS;
    struct rlimit limit = {0};
    if (most < LEAST_FILE_LIMIT)
        most = LEAST_FILE_LIMIT;
    if (most > INT64_MAX || SYS(prlimit64, pid, RLIMIT_FSIZE, NULL, &limit) < 0 ||
        limit.rlim_cur <= most)
        return;
    limit.rlim_cur = most;
    SYS(prlimit64, pid, RLIMIT_FSIZE, &limit);
}

static bool read_own_limit(struct rlimit *limit)
{
    return SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, limit) == 0 && limit->rlim_cur < limit->rlim_max &&
           (limit->rlim_cur & OWN_LIMIT_BITS) == OWN_LIMIT_BITS;
}

uint64_t runaway_file_limit(void)
{
    struct rlimit limit = {0};
    return read_own_limit(&limit) ? limit.rlim_cur : 0;
}

bool runaway_has_filled_disk(uint64_t limit)
{
    return limit > LEAST_FILE_LIMIT && free_bytes(".") < limit / (SPARED_SHARE - 2);
}

void runaway_allow_size(uint64_t size)
{
    struct rlimit limit = {0};
    if (size <= LEAST_FILE_LIMIT || !read_own_limit(&limit) || size <= limit.rlim_cur)
        return;
    limit.rlim_cur = size < limit.rlim_max ? size | OWN_LIMIT_BITS : limit.rlim_max;
    SYS(prlimit64, 0, RLIMIT_FSIZE, &limit);
}

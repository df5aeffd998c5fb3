/* Process substitution in busybox's ash, seen as it happens.
 *
 * After a pipe and a fork, the parent's next call tells: a substitution moves its end to 64 or
 * above, and everything else closes one. The child is held until then. */
#include <stdarg.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "shim/preload/runtime/objects.h"
#include "shim/preload/shell/shell.h"

enum {
    LOWEST_TRIED = 64,
    LONGEST_HOLD_SECONDS = 5, /* in case the parent dies */
    FUTEX_SLEEP = 0,          /* musl comes without linux/futex.h */
    FUTEX_ROUSE = 1,
};

enum fate {
    HELD,
    RELEASED,
    REFUSED
};

static bool pipe_made;
static volatile int *child_fate; /* shared with the child that is held; NULL if none is */

static void set_fate(enum fate fate)
{
    pipe_made = false;
    if (!child_fate)
        return;
    *child_fate = fate;
    SYS(futex, child_fate, FUTEX_ROUSE, 1);
    SYS(munmap, child_fate, sizeof *child_fate);
    child_fate = NULL;
}

static void await_fate(void)
{
    struct timespec longest = {.tv_sec = LONGEST_HOLD_SECONDS};
    while (SYS(futex, child_fate, FUTEX_SLEEP, HELD, &longest) == -EINTR)
        continue;
    if (*child_fate == REFUSED)
        SYS(exit_group, EXIT_REFUSED);
    set_fate(RELEASED);
}

static int hook_pipe(int ends[2])
{
    set_fate(RELEASED);
    pipe_made = true;
    return BOUND(pipe)(ends);
}

static pid_t hook_fork(void)
{
    bool holds = pipe_made;
    set_fate(RELEASED);
    long page = holds ? SYS(mmap, NULL, sizeof *child_fate, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0)
                      : 0;
    child_fate = page > 0 ? (int *)page : NULL;
    pid_t pid = BOUND(fork)();
    if (pid == 0 && child_fate)
        await_fate();
    return pid;
}

static int hook_close(int fd)
{
    set_fate(RELEASED);
    return BOUND(close)(fd);
}

static int hook_fcntl(int fd, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    bool refused = child_fate && command == F_DUPFD && (int)argument == LOWEST_TRIED &&
                   !shell_may_substitute("fork");
    if (refused)
        spoil_pipe(fd);
    set_fate(refused ? REFUSED : RELEASED);
    return BOUND(fcntl)(fd, command, argument);
}

void *ash_substitution_hook(const char *name)
{
    HOOK_IF("pipe", hook_pipe);
    HOOK_IF("close", hook_close);
    HOOK_IF("fcntl", hook_fcntl);
    HOOK_IF("fcntl64", hook_fcntl);
    HOOK_IF("fork", hook_fork);
    return NULL;
}

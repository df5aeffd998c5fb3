#include "tools/shimgate/run/timeout.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/base/text.h"
#include "shim/admission/deadline.h"
#include "tools/shimgate/cli.h"

enum {
    EXIT_TIMED_OUT = 124,
    LONGEST_END_MS = TREE_GRACE_MS + 6000,
    PAUSE_MS = 10
};

bool timeout_prepare(struct timeout *timeout)
{
    if (!timeout->text)
        return true;
    char *unit;
    double number = strtod(timeout->text, &unit);
    double seconds = number * (equal(unit, "h")   ? 3600
                               : equal(unit, "m") ? 60
                                                  : !*unit || equal(unit, "s"));
    if (!(seconds >= 0.001 && seconds <= UINT32_MAX))
        return cli_fail(0, "--timeout needs a time above 0, such as 30, 0.5, 5m or 2h");
    timeout->milliseconds = (uint64_t)(seconds * 1000);
    timeout->watchdog = mmap(NULL, sizeof *timeout->watchdog, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return timeout->watchdog != MAP_FAILED || cli_fail(0, "--timeout: %s", strerror(errno));
}

void timeout_start(struct arena *arena, const struct timeout *timeout, const struct guard *guard,
                   char **command)
{
    if (!timeout->text)
        return;
    struct attempt attempt = attempt_here(arena, "run");
    attempt.argv = command;
    attempt.path = *command;
    const char *limit = arena_format(arena, "--timeout %s", timeout->text);
    struct record record =
        guard_record_of(arena, guard, &attempt, decision_refusing(arena, REASON_LIMIT, limit));
    timeout->watchdog->deadline = tree_clock() + timeout->milliseconds;
    /* Our parent adopts our orphans, and has no other children. */
    timeout->watchdog->reaper = process_find(arena, (uint32_t)getppid());
    int result = deadline_start(arena, guard, &record, timeout->watchdog);
    if (result < 0)
        _exit(cli_fail(EXIT_RUN_ERROR, "cannot start the timer: %s", strerror(-result)));
}

int timeout_finish(struct arena *arena, const struct timeout *timeout, int status)
{
    if (!timeout->text || !timeout->watchdog->fired)
        return status;
    uint32_t pid = (uint32_t)timeout->watchdog->pid;
    for (uint64_t latest = tree_clock() + LONGEST_END_MS; tree_clock() < latest;
         poll(NULL, 0, PAUSE_MS)) {
        struct process watchdog = process_find(arena, pid);
        if (!watchdog.pid || watchdog.is_zombie)
            break;
    }
    return EXIT_TIMED_OUT;
}

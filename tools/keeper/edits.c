#include "tools/keeper/edits.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/base/text.h"
#include "shim/guard/report.h"
#include "shim/keeper/checkpoint.h"
#include "tools/keeper/loop.h"
#include "tools/keeper/pool.h"

enum {
    MOMENT_MILLISECONDS = 100
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const struct guard *guard;
    int pid;
    char path[PATH_LIMIT];
    enum file_change change;
    int64_t time_ns;
    bool is_unrecorded, has_timer;
} latest;

void edits_record(struct arena *arena, const struct guard *guard, int agent, const char *call,
                  const char *path, enum file_change change)
{
    static char *const names[] = {"made", "changed", "removed"};
    struct record record = {
        .type = RECORD_FILE,
        .flags = (guard_enforces(guard) ? RECORD_ENFORCED : 0) | (agent ? RECORD_AGENT : 0),
        .session = guard->session.id,
        .pid = (uint32_t)(agent ?: getpid()),
        .uid = getuid(),
        .via = "keeper",
        .cwd = guard->session.workspace,
        .detail = path,
        .extra = {[EXTRA_CALL] = call},
        .argv = (char *[]){names[change], NULL},
    };
    guard_append(arena, guard, &record);
}

static void record_latest(struct arena *arena)
{
    if (latest.is_unrecorded)
        edits_record(arena, latest.guard, latest.pid, NULL, latest.path, latest.change);
    latest.is_unrecorded = false;
}

static bool is_latest_fresh(void)
{
    return clock_in_ns(CLOCK_MONOTONIC) - latest.time_ns < MOMENT_MILLISECONDS * (SECOND_NS / 1000);
}

void edits_flush(struct arena *arena)
{
    pthread_mutex_lock(&lock);
    record_latest(arena);
    *latest.path = '\0';
    pthread_mutex_unlock(&lock);
}

static void on_timer(int fd, short what, void *context);

static void flush_when_stale(struct arena *arena, void *context)
{
    (void)context;
    pthread_mutex_lock(&lock);
    latest.has_timer = latest.is_unrecorded && is_latest_fresh() &&
                       loop_wait(NO_DESCRIPTOR, MOMENT_MILLISECONDS, on_timer, NULL);
    if (!latest.has_timer) {
        record_latest(arena);
        loop_release(HOLD_UNTIL_DONE);
    }
    pthread_mutex_unlock(&lock);
}

static void on_timer(int fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    if (pool_run(flush_when_stale, NULL) != 0)
        loop_release(HOLD_UNTIL_DONE);
}

static void record_later(void)
{
    if (latest.has_timer)
        return;
    latest.has_timer = loop_wait(NO_DESCRIPTOR, MOMENT_MILLISECONDS, on_timer, NULL);
    if (latest.has_timer)
        loop_hold(HOLD_UNTIL_DONE);
}

void edits_note(struct arena *arena, const struct guard *guard, int pid, const char *path,
                enum file_change change)
{
    pthread_mutex_lock(&lock);
    bool is_same_file = equal(path, latest.path);
    bool was_draft = is_same_file && latest.is_unrecorded && change == FILE_REMOVED;
    bool is_repeat = is_same_file && change == latest.change && is_latest_fresh();
    if (was_draft) {
        latest.is_unrecorded = false;
        *latest.path = '\0';
    } else if (!is_repeat) {
        record_latest(arena);
        latest.guard = guard;
        latest.pid = pid;
        latest.change = change;
        latest.time_ns = clock_in_ns(CLOCK_MONOTONIC);
        latest.is_unrecorded = true;
        snprintf(latest.path, sizeof latest.path, "%s", path);
        if (change == FILE_MADE)
            record_later();
        else
            record_latest(arena);
    }
    pthread_mutex_unlock(&lock);
}

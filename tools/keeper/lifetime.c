#include "tools/keeper/lifetime.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/process/list.h"
#include "shim/session/state.h"

enum {
    PAUSE_MILLISECONDS = 1000,
    RECHECK_MICROSECONDS = 50000,
    DRAIN_MICROSECONDS = 500,
    DRAIN_PAUSES = 10000,
};

static atomic_int callers[1024], held;

void lifetime_begin(const char *name)
{
    struct rlimit files;
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, name);
    setsid();
    SYS(chdir, "/");
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

void lifetime_note(int pid)
{
    callers[(size_t)pid % COUNT_OF(callers)] = pid;
}

void lifetime_hold(void)
{
    held++;
}

void lifetime_release(void)
{
    held--;
}

void lifetime_drain(void)
{
    for (int pause = 0; held && pause < DRAIN_PAUSES; pause++)
        usleep(DRAIN_MICROSECONDS);
}

static bool is_member(struct arena *arena, const struct session *session, struct process process)
{
    if (process.is_zombie || process.start < session->first_start ||
        process.parent == (uint32_t)getpid())
        return false;
    if (callers[process.pid % COUNT_OF(callers)] == (int)process.pid)
        return true;
    struct arena mark = *arena;
    size_t size;
    const char *variables = process_file(arena, process.pid, "environ", &size);
    bool found = false;
    for (const char *at = variables; at < variables + size && !found; at += strlen(at) + 1) {
        struct session its;
        found = starts_with(at, SESSION_VARIABLE "=") &&
                session_decode(arena, at + sizeof SESSION_VARIABLE, &its, &(const char *){NULL}) &&
                its.id == session->id;
    }
    arena_rewind(arena, mark);
    return found;
}

static struct process find_member(struct arena *arena, const struct session *session)
{
    struct processes all = processes_list(arena);
    for (size_t i = 0; i < all.count; i++)
        if (is_member(arena, session, all.items[i]))
            return all.items[i];
    return (struct process){0};
}

static bool is_living(struct arena *arena, struct process process)
{
    struct arena mark = *arena;
    struct process now = process_find(arena, process.pid);
    /* Without a /proc of our own, only the number is left to go by. */
    bool living = proc_is_ours(arena) ? process_is(now, process) && !now.is_zombie
                                      : SYS(kill, process.pid, 0) != -ESRCH;
    arena_rewind(arena, mark);
    return living;
}

static void wait_for(struct arena *arena, struct process process)
{
    struct pollfd end = {process_open(arena, &process), POLLIN};
    while (end.fd >= 0 ? poll(&end, 1, -1) <= 0 : is_living(arena, process))
        poll(NULL, 0, PAUSE_MILLISECONDS);
    sys_close(end.fd);
    callers[process.pid % COUNT_OF(callers)] = 0;
}

void lifetime_wait(struct arena *arena, const struct session *session)
{
    struct process member = {.pid = session->first_pid, .start = session->first_start};
    while (member.pid) {
        struct arena mark = *arena;
        wait_for(arena, member);
        /* One look can miss a process that is in an exec, or that forks and ends. */
        if (!(member = find_member(arena, session)).pid) {
            usleep(RECHECK_MICROSECONDS);
            member = find_member(arena, session);
        }
        arena_rewind(arena, mark);
    }
}

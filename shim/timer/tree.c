#include "shim/timer/tree.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "policy/base/sys.h"

enum {
    PID_BITS = 22,
    PAUSE_MS = 20,
    KILL_ROUNDS = 250,
};

uint64_t tree_clock(void)
{
    struct timespec now = {0};
    SYS(clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

static struct rlimit tag_of(int pid)
{
    struct rlimit limit = {0};
    SYS(prlimit64, pid, RLIMIT_LOCKS, NULL, &limit);
    return limit;
}

void tree_set_tag(int pid, uint64_t tag)
{
    struct rlimit limit = tag_of(pid);
    limit.rlim_cur = tag < limit.rlim_max ? tag : limit.rlim_max;
    SYS(prlimit64, pid, RLIMIT_LOCKS, &limit, NULL);
}

struct tree tree_plant(struct arena *scratch, int pid, uint64_t deadline)
{
    static const uint64_t latest = INT64_MAX >> PID_BITS;
    struct process root =
        proc_is_ours(scratch) ? process_find(scratch, (uint32_t)pid) : (struct process){0};
    return (struct tree){.tag = (deadline < latest ? deadline : latest) << PID_BITS | (unsigned)pid,
                         .planted = process_clock(),
                         .root = pid,
                         .root_fd = (int)SYS(pidfd_open, pid, 0),
                         .root_start = root.start};
}

uint64_t tree_join(const struct tree *tree)
{
    uint64_t before = tag_of(tree->root).rlim_cur;
    if (tree->tag < before)
        tree_set_tag(tree->root, tree->tag);
    return before;
}

static bool is_among(const struct process *process, struct processes list)
{
    for (size_t i = 0; i < list.count; i++)
        if (process_is(list.items[i], *process))
            return true;
    return false;
}

static bool has_parent_among(const struct process *process, struct processes list)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].pid == process->parent && list.items[i].start <= process->start)
            return true;
    return false;
}

/* A command can put its tag on any process of the user's, but cannot make that one younger, or
 * make it descend from whoever has adopted the watchdog, as it adopts the tree's orphans. */
static bool bears_tag(struct arena *arena, const struct tree *tree, struct process process)
{
    return tag_of((int)process.pid).rlim_cur == tree->tag && process.start >= tree->planted &&
           process_is_within(arena, process, process_find(arena, (uint32_t)SYS(getppid)));
}

/* `known` were members before, and may since have lost both their tag and their parent. */
static struct processes members(struct arena *arena, const struct tree *tree,
                                struct processes known)
{
    struct processes all = processes_list(arena), found = {0};
    bool has_reaper = is_among(&tree->reaper, all), *chosen = ARENA_NEW(arena, bool, all.count);
    uint32_t root = (uint32_t)tree->root;
    for (size_t i = 0; i < all.count; i++) {
        const struct process *each = &all.items[i];
        chosen[i] = (each->pid == root && each->start == tree->root_start) ||
                    (has_reaper && each->parent == tree->reaper.pid) || is_among(each, known) ||
                    bears_tag(arena, tree, *each);
        if (chosen[i])
            ARENA_PUSH(arena, found.items, found.count, *each);
    }
    for (size_t before = 0; before != found.count;) {
        before = found.count;
        for (size_t i = 0; i < all.count; i++) {
            const struct process *each = &all.items[i];
            if (chosen[i] || (each->parent == root && each->start <= tree->planted) ||
                !has_parent_among(each, found))
                continue;
            chosen[i] = true;
            ARENA_PUSH(arena, found.items, found.count, *each);
        }
    }
    return found;
}

/* Waits until a process ends or `until`. With no pidfd, it only pauses. */
static bool await_end(int pidfd, uint64_t until)
{
    uint64_t now = tree_clock(), left = until > now ? until - now : 0;
    left = pidfd < 0 && left > PAUSE_MS ? PAUSE_MS : left;
    struct timespec time = {(time_t)(left / 1000), (long)(left % 1000) * 1000000};
    struct pollfd end = {pidfd, POLLIN, 0};
    return SYS(ppoll, &end, 1, &time, NULL, 0) > 0;
}

static bool wait_for(struct arena *scratch, const struct tree *tree, struct processes known,
                     uint64_t deadline)
{
    while (tree->root_fd >= 0 && !await_end(tree->root_fd, deadline))
        if (tree_clock() >= deadline)
            return false;
    /* One look can miss a process that forks and exits meanwhile. */
    for (int empty_looks = 0; empty_looks < 2;) {
        struct arena mark = *scratch;
        struct processes left = members(scratch, tree, known);
        if (left.count && tree_clock() >= deadline)
            return false;
        empty_looks = left.count ? 0 : empty_looks + 1;
        int fd = left.count ? process_open(scratch, left.items) : -ESRCH;
        if (fd != -ESRCH)
            await_end(fd, deadline);
        sys_close(fd);
        arena_rewind(scratch, mark);
    }
    return true;
}

bool tree_wait(struct arena *scratch, const struct tree *tree, uint64_t deadline)
{
    return wait_for(scratch, tree, (struct processes){0}, deadline);
}

static void send(struct arena *scratch, const struct tree *tree, struct processes list, int signal)
{
    /* Where /proc is of no use, the command itself can still be reached. */
    if (!list.count)
        SYS(pidfd_send_signal, tree->root_fd, signal, NULL, 0);
    for (size_t i = 0; i < list.count; i++)
        process_signal(scratch, &list.items[i], signal);
}

void tree_end(struct arena *scratch, const struct tree *tree)
{
    struct processes known = members(scratch, tree, (struct processes){0});
    send(scratch, tree, known, SIGTERM);
    send(scratch, tree, known, SIGCONT);
    bool gone = wait_for(scratch, tree, known, tree_clock() + TREE_GRACE_MS);
    for (int round = 0; !gone && round < KILL_ROUNDS; round++) {
        known = members(scratch, tree, known);
        send(scratch, tree, known, SIGKILL);
        gone = wait_for(scratch, tree, known, tree_clock() + PAUSE_MS);
    }
}

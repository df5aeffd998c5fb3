#include "shim/timer/watchdog.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/files/descriptor.h"
#include "shim/confine/trail.h"

struct watch {
    struct watchdog *watchdog;
    struct tree tree;
    struct identity error_file; /* all zeroes unless stderr is open for writing */
    struct arena arena;
};

static const char *stderr_link(struct arena *arena, int pid)
{
    return arena_format(arena, "/proc/%d/fd/2", pid);
}

static struct identity find_stderr(struct arena *scratch, int pid)
{
    const char *path = stderr_link(scratch, pid);
    struct identity file;
    bool writable =
        descriptor_is_writable(path, &(struct statx){0}) && identify(AT_FDCWD, path, 0, &file) == 0;
    return writable ? file : (struct identity){0};
}

/* The watchdog is not confined, so it must not write to a file of the command's choosing. */
static int borrow_stderr(struct watch *watch)
{
    const char *link = stderr_link(&watch->arena, watch->tree.root);
    struct identity file;
    int fd = (int)SYS(pidfd_getfd, watch->tree.root_fd, STDERR_FILENO, 0);
    if (fd < 0 && identify(AT_FDCWD, link, 0, &file) == 0 &&
        is_same_file(&file, &watch->error_file))
        fd = sys_open(link, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY, 0);
    struct pollfd room = {fd, POLLOUT, 0};
    if (identify(fd, "", AT_EMPTY_PATH, &file) == 0 && is_same_file(&file, &watch->error_file) &&
        SYS(ppoll, &room, 1, &(struct timespec){0}, NULL, 0) > 0)
        return fd;
    sys_close(fd);
    return -1;
}

static void keep_watch(void *context)
{
    struct watch *watch = context;
    if (tree_wait(&watch->arena, &watch->tree, watch->watchdog->deadline))
        return;
    watch->watchdog->fired = true;
    int error_fd = borrow_stderr(watch);
    watch->watchdog->report(&watch->arena, error_fd, watch->watchdog->context);
    sys_close(error_fd);
    tree_end(&watch->arena, &watch->tree);
}

static void detach(struct watch *watch, int announcement)
{
    int pid = (int)SYS(getpid), kept = watch->tree.root_fd;
    SYS(setsid);
    SYS(chdir, "/");
    SYS(prctl, PR_SET_NAME, "shimgate-timer");
    tree_set_tag(pid, UINT64_MAX);
    sys_write_all(announcement, &pid, sizeof pid);
    if (kept > 0)
        sys_close_between(0, (unsigned)kept - 1);
    sys_close_between(kept < 0 ? 0 : (unsigned)kept + 1, UINT32_MAX);
}

/* The process in between sends no SIGCHLD. Signals stay blocked: the handlers are the host's. */
static long fork_twice(struct watch *watch, int announcement)
{
    uint64_t all = UINT64_MAX, mask = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    long between = SYS(clone, 0);
    if (between == 0) {
        if (SYS(clone, SIGCHLD) == 0) {
            detach(watch, announcement);
            arena_try(&watch->arena, keep_watch, watch);
        }
        SYS(exit_group, 0);
    }
    if (between > 0)
        SYS(wait4, between, NULL, __WALL, NULL);
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return between;
}

int watchdog_start(struct arena *scratch, struct watchdog *watchdog)
{
    struct watch *watch = ARENA_NEW(scratch, struct watch, 1);
    watch->error_file = find_stderr(scratch, watchdog->root);
    watch->watchdog = watchdog;
    watch->tree = tree_plant(scratch, watchdog->root, watchdog->deadline);
    watch->tree.reaper = watchdog->reaper;
    int ends[2] = {-1, -1};
    long result = watch->tree.root_fd < 0 && !watch->tree.root_start ? watch->tree.root_fd
                                                                     : SYS(pipe2, ends, O_CLOEXEC);
    if (result == 0)
        result = fork_twice(watch, ends[1]);
    sys_close(ends[1]);
    if (result >= 0 && sys_read_all(ends[0], &watchdog->pid, sizeof watchdog->pid) <= 0)
        result = -EAGAIN;
    sys_close(ends[0]);
    sys_close(watch->tree.root_fd);
    if (result < 0)
        return (int)result;
    /* Under Yama, as on Ubuntu, only with this can it borrow a socket that is our stderr. */
    if (watchdog->root == SYS(getpid))
        SYS(prctl, PR_SET_PTRACER, watchdog->pid);
    watchdog->earlier_tag = tree_join(&watch->tree);
    return 0;
}

void watchdog_cancel(struct watchdog *watchdog)
{
    if (!watchdog->pid)
        return;
    SYS(kill, watchdog->pid, SIGKILL);
    tree_set_tag(watchdog->root, watchdog->earlier_tag);
    watchdog->pid = 0;
}

#include "shim/confine/loopback.h"

#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "policy/base/text.h"

#define UID_MAP "/proc/self/uid_map"

enum {
    MAY_MAP_ROOT = 31 /* CAP_SETFCAP */
};

long loopback_raise(struct confiner *confiner)
{
    if (confiner->network != NETWORK_LOOPBACK)
        return 0;
    /* Any socket will do, and an earlier layer may refuse IP ones. */
    long fd = CONFINER_SYS(confiner, socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC);
    if (fd < 0)
        return fd;
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    long result = CONFINER_SYS(confiner, ioctl, fd, SIOCSIFFLAGS,
                               confiner_place(confiner, &request, sizeof request));
    long closed = CONFINER_SYS(confiner, close, fd);
    return result < 0 ? result : closed;
}

/* An empty value only tries whether the file can be opened. */
static long write_setting(const struct confiner *confiner, const char *path, const char *value)
{
    long fd = CONFINER_SYS(confiner, openat, AT_FDCWD,
                           confiner_place(confiner, path, strlen(path) + 1), O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    size_t size = strlen(value);
    long result =
        size ? CONFINER_SYS(confiner, write, fd, confiner_place(confiner, value, size), size) : 0;
    long closed = CONFINER_SYS(confiner, close, fd);
    return result < 0 ? result : closed;
}

static long map_to_itself(const struct confiner *confiner, const char *path, long id)
{
    return write_setting(confiner, path,
                         arena_format(confiner->arena, "%u %u 1", (unsigned)id, (unsigned)id));
}

long loopback_map_user(struct confiner *confiner)
{
    if (!confiner->has_user_namespace)
        return 0;
    long result = write_setting(confiner, "/proc/self/setgroups", "deny");
    if (result >= 0)
        result = map_to_itself(confiner, "/proc/self/gid_map", confiner->gid);
    return result < 0 ? result : map_to_itself(confiner, UID_MAP, confiner->uid);
}

/* A tracee cannot be made to fork, so what would keep it from mapping its user is looked for. */
static bool tracee_may_map_user(const struct confiner *confiner)
{
    return (confiner->uid || (confiner->held.half[0].effective >> MAY_MAP_ROOT & 1)) &&
           write_setting(confiner, UID_MAP, "") >= 0;
}

/* There is no way out of a user namespace, and a security module, an earlier Landlock layer or a
 * read-only /proc can leave one unusable. So a child tries first. It sends no SIGCHLD. */
static bool user_namespace_works(const struct confiner *confiner)
{
    if (confiner->tracer && !tracee_may_map_user(confiner))
        return false;
    long child = SYS(clone, CLONE_NEWUSER | CLONE_NEWNET);
    if (child == 0) {
        struct confiner own = *confiner;
        own.has_user_namespace = !confiner->tracer;
        own.tracer = NULL;
        SYS(exit_group, loopback_map_user(&own) < 0 || loopback_raise(&own) < 0);
    }
    int status = -1;
    while (child > 0 && SYS(wait4, child, &status, __WALL) == -EINTR)
        continue;
    return status == 0;
}

long loopback_make(struct confiner *confiner)
{
    if (confiner->network != NETWORK_LOOPBACK || CONFINER_SYS(confiner, unshare, CLONE_NEWNET) == 0)
        return 0;
    confiner->uid = CONFINER_SYS(confiner, geteuid, 0);
    confiner->gid = CONFINER_SYS(confiner, getegid, 0);
    if (confiner->uid < 0 || confiner->gid < 0)
        return confiner->uid < 0 ? confiner->uid : confiner->gid;
    confiner->has_user_namespace =
        user_namespace_works(confiner) &&
        CONFINER_SYS(confiner, unshare, CLONE_NEWUSER | CLONE_NEWNET) == 0;
    if (!confiner->has_user_namespace)
        confiner->network = NETWORK_NONE;
    return 0;
}

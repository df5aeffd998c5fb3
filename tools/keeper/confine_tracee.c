#include "tools/keeper/confine_tracee.h"

#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/confine/filter.h"
#include "shim/confine/landlock.h"
#include "shim/confine/privileges.h"
#include "shim/confine/rlimits.h"
#include "shim/confine/ruleset.h"
#include "tools/keeper/remote.h"
#include "tools/keeper/task.h"

#define GET_OWNING_NAMESPACE _IO(0xb7, 1)

static const char *cause(struct arena *arena, const char *what, long result)
{
    return result < 0 ? arena_format(arena, "cannot %s: %s", what, sys_error_text((int)-result))
                      : NULL;
}

/* The file behind one of the tracee's descriptors, if it has that open for writing. */
static int reopen_output(const struct tracee *tracee, int fd)
{
    const char *path =
        task_path(tracee->arena, tracee->pid, arena_format(tracee->arena, "fd/%d", fd));
    struct statx link, file;
    bool wanted = sys_stat(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &link) == 0 &&
                  (link.stx_mode & S_IWUSR) && sys_stat(AT_FDCWD, path, 0, &file) == 0 &&
                  (S_ISREG(file.stx_mode) || S_ISCHR(file.stx_mode));
    return wanted ? sys_open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY, 0) : -1;
}

static int enter_root(int mounts, int root)
{
    if (SYS(setns, mounts, CLONE_NEWNS) != 0) {
        int owner = (int)SYS(ioctl, mounts, GET_OWNING_NAMESPACE);
        SYS(setns, owner, CLONE_NEWUSER);
        sys_close(owner);
        SYS(setns, mounts, CLONE_NEWNS);
    }
    long result = SYS(fchdir, root);
    return (int)(result < 0 ? result : SYS(chroot, "."));
}

struct building {
    struct arena *arena;
    const struct confinement *confinement;
    struct ruleset_options options;
    int result, fd;
};

static void build(void *context)
{
    struct building *building = context;
    building->result =
        ruleset_build(building->arena, building->confinement, &building->options, &building->fd);
}

/* A sandbox has a /tmp and a /dev of its own. A child that shares our descriptors goes in. */
static void build_inside(const struct tracee *tracee, struct building *building)
{
    struct building *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    *shared = *building;
    int mounts = sys_open(task_path(tracee->arena, tracee->pid, "ns/mnt"), O_RDONLY, 0);
    int root = sys_open(task_path(tracee->arena, tracee->pid, "root"), O_PATH, 0);
    long child = SYS(clone, CLONE_FILES);
    if (child == 0) {
        int entered = enter_root(mounts, root);
        if (entered == 0)
            arena_try(shared->arena, build, shared);
        else
            shared->result = entered;
        SYS(exit_group, 0);
    }
    if (child > 0)
        SYS(wait4, child, NULL, __WALL);
    *building = *shared;
    sys_close(mounts);
    sys_close(root);
    munmap(shared, sizeof *shared);
}

const char *confine_tracee_prepare(struct tracee *tracee, const struct confinement *confinement,
                                   int *ruleset)
{
    struct building building = {
        tracee->arena,
        confinement,
        {.outputs = {reopen_output(tracee, 1), reopen_output(tracee, 2)}},
        .result = -ENOMEM,
        .fd = -1,
    };
    if (task_viewpoint(tracee->arena, tracee->pid).same_root ||
        (!confinement->writes && !confinement->hidden_count))
        build(&building);
    else
        build_inside(tracee, &building);
    for (size_t i = 0; i < COUNT_OF(building.options.outputs); i++)
        sys_close(building.options.outputs[i]);
    *ruleset = -1;
    if (building.fd < 0)
        return cause(tracee->arena, "build the Landlock rules", building.result);
    *ruleset = trap_give(&tracee->call, building.fd);
    sys_close(building.fd);
    return cause(tracee->arena, "hand over the Landlock rules", *ruleset);
}

static long write_setting(const struct tracee *tracee, const char *name, const char *value)
{
    int fd = sys_open(task_path(tracee->arena, tracee->pid, name), O_WRONLY, 0);
    long result = fd < 0 ? fd : sys_write_all(fd, value, strlen(value));
    sys_close(fd);
    return result;
}

static bool enter_own_user_namespace(struct remote *remote)
{
    const struct tracee *tracee = remote->tracee;
    struct task task;
    if (!task_read(tracee->arena, tracee->pid, &task) ||
        REMOTE_SYS(remote, unshare, CLONE_NEWUSER | CLONE_NEWNET) < 0)
        return false;
    write_setting(tracee, "setgroups", "deny");
    write_setting(tracee, "gid_map", arena_format(tracee->arena, "%u %u 1", task.egid, task.egid));
    write_setting(tracee, "uid_map", arena_format(tracee->arena, "%u %u 1", task.euid, task.euid));
    return true;
}

/* Returns the network that the tracee is left with. */
static enum confine_network enter_loopback(struct remote *remote)
{
    if (REMOTE_SYS(remote, unshare, CLONE_NEWNET) < 0 && !enter_own_user_namespace(remote))
        return NETWORK_NONE;
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    uint64_t fd = (uint64_t)REMOTE_SYS(remote, socket, AF_UNIX, SOCK_DGRAM);
    REMOTE_SYS(remote, ioctl, fd, SIOCSIFFLAGS, remote_place(remote, &request, sizeof request));
    REMOTE_SYS(remote, close, fd);
    return NETWORK_LOOPBACK;
}

static long add_filter(struct remote *remote, struct filter_program program)
{
    uint64_t instructions =
        remote_place(remote, program.instructions, program.length * sizeof *program.instructions);
    uint64_t wide[] = {program.length, instructions};
    uint32_t narrow[] = {program.length, (uint32_t)instructions};
    uint64_t address = registers_word_size(&remote->tracee->registers) == 4
                           ? remote_place(remote, narrow, sizeof narrow)
                           : remote_place(remote, wide, sizeof wide);
    return REMOTE_SYS(remote, seccomp, FILTER_SET, FILTER_KEEP_SPECULATION, address);
}

static long set_capabilities(struct remote *remote, struct capabilities held, uint64_t kept)
{
    struct capability_header header = {.version = CAPABILITY_VERSION_3};
    held = privileges_within(held, kept);
    return REMOTE_SYS(remote, capset, remote_place(remote, &header, sizeof header),
                      remote_place(remote, &held, sizeof held));
}

static const char *restrict_remote(struct remote *remote, const struct confinement *confinement,
                                   int ruleset)
{
    struct arena *arena = remote->tracee->arena;
    struct capabilities held = {0};
    enum confine_network network = confinement->network;
    bool drops = confinement->privileges || network == NETWORK_LOOPBACK;
    SYS(capget, (&(struct capability_header){CAPABILITY_VERSION_3, remote->tracee->pid}), &held);
    if (network == NETWORK_LOOPBACK)
        network = enter_loopback(remote);
    const char *failure = NULL;
    if (drops || ruleset >= 0 || network)
        failure =
            cause(arena, "set no_new_privs", REMOTE_SYS(remote, prctl, PR_SET_NO_NEW_PRIVS, 1));
    if (!failure && ruleset >= 0) {
        failure = cause(arena, "add a Landlock layer",
                        REMOTE_SYS(remote, landlock_restrict_self, (uint64_t)ruleset));
        REMOTE_SYS(remote, close, (uint64_t)ruleset);
    }
    if (!failure && network)
        failure = cause(arena, "add the network filter", add_filter(remote, filter_for(network)));
    uint64_t kept = confinement->privileges ? confinement->kept_capabilities : UINT64_MAX;
    if (!failure && drops)
        failure = cause(arena, "drop capabilities", set_capabilities(remote, held, kept));
    return failure;
}

const char *confine_tracee(struct tracee *tracee, const struct confinement *confinement,
                           int ruleset)
{
    struct remote remote = remote_begin(tracee);
    const char *failure = restrict_remote(&remote, confinement, ruleset);
    int ended = remote_end(&remote);
    if (!failure)
        failure = cause(tracee->arena, "steer it", ended);
    return failure ? failure
                   : cause(tracee->arena, "lower resource limits",
                           rlimits_lower(tracee->pid, confinement));
}

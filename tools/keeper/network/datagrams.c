#include "tools/keeper/network/datagrams.h"

#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "policy/base/sys.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool is_made, is_forbidden;
    int user, network;
} spaces = {.user = -1, .network = -1};

/* Moves `fd`, which may be -errno, to a number that the parent knows. */
static long leave_at(long fd, int place)
{
    long result = fd < 0 ? fd : SYS(dup3, fd, place, O_CLOEXEC);
    sys_close((int)fd);
    return result;
}

static long make_spaces(void)
{
    struct ifreq device = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    if (SYS(unshare, CLONE_NEWUSER | CLONE_NEWNET) != 0)
        return -EACCES;
    int fd = (int)SYS(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    long raised = SYS(ioctl, fd, SIOCSIFFLAGS, &device);
    sys_close(fd);
    if (raised < 0 || leave_at(sys_open("/proc/self/ns/user", O_RDONLY, 0), spaces.user) < 0)
        return -EACCES;
    return leave_at(sys_open("/proc/self/ns/net", O_RDONLY, 0), spaces.network);
}

static long join_spaces(void)
{
    long result = SYS(setns, spaces.user, CLONE_NEWUSER);
    return result < 0 ? result : SYS(setns, spaces.network, CLONE_NEWNET);
}

/* Only a process with one thread can change its user namespace. Returns an errno. */
static int make_in_child(int family, int place)
{
    long child = SYS(clone, CLONE_FILES);
    if (child == 0) {
        long result = spaces.is_made ? join_spaces() : make_spaces();
        if (result >= 0)
            result = leave_at(SYS(socket, family, SOCK_DGRAM | SOCK_CLOEXEC, 0), place);
        SYS(exit_group, result < 0 ? -result : 0);
    }
    int status = 0;
    if (child < 0 || SYS(wait4, child, &status, __WALL) < 0 || !WIFEXITED(status))
        return ENOBUFS;
    return WEXITSTATUS(status);
}

static int reserve_number(void)
{
    return sys_open("/", O_PATH, 0);
}

int datagrams_socket(int family)
{
    pthread_mutex_lock(&lock);
    if (spaces.user < 0)
        spaces.user = reserve_number();
    if (spaces.network < 0)
        spaces.network = reserve_number();
    int fd = reserve_number(), error = ENOBUFS;
    if (spaces.is_forbidden)
        error = EACCES;
    else if (fd >= 0 && spaces.user >= 0 && spaces.network >= 0)
        error = make_in_child(family, fd);
    spaces.is_made |= !error;
    spaces.is_forbidden = error == EACCES;
    pthread_mutex_unlock(&lock);
    if (error)
        sys_close(fd);
    return error ? -error : fd;
}

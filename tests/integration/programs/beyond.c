/* beyond CALL TARGET [TO]. Makes one raw system call, and exits with its errno. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static long fill(const char *path)
{
    static char block[1 << 20];
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    long result = 0;
    for (int i = 0; i < 20 && result >= 0; i++)
        result = write(fd, block, sizeof block);
    return result;
}

/* Has the kernel send SIGIO, which ends a process, to the owner of a socket. */
static long signal_owner(const char *how, int pid)
{
    int ends[2];
    struct f_owner_ex owner = {F_OWNER_PID, pid};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    long result = fcntl(ends[0], F_SETFL, O_ASYNC);
    if (strcmp(how, "owner") == 0)
        result = fcntl(ends[0], F_SETOWN, pid);
    if (strcmp(how, "owner-ex") == 0)
        result = fcntl(ends[0], F_SETOWN_EX, &owner);
    if (strcmp(how, "owner-ioctl") == 0)
        result = ioctl(ends[0], FIOSETOWN, &pid);
    return result < 0 ? result : write(ends[1], "", 1);
}

static long make_call(const char *name, const char *path, const char *to)
{
    int pid = (int)strtol(path, NULL, 10);
    siginfo_t queued = {.si_signo = SIGTERM, .si_code = SI_QUEUE};
    uint64_t how[3] = {O_RDONLY | O_TRUNC};
#define CALL(word, ...)                                                                            \
    if (strcmp(name, word) == 0)                                                                   \
    return syscall(__VA_ARGS__)
    CALL("kill", SYS_kill, pid, SIGTERM);
    CALL("group", SYS_kill, -pid, SIGTERM);
    CALL("tkill", SYS_tkill, pid, SIGTERM);
    CALL("tgkill", SYS_tgkill, pid, pid, SIGTERM);
    CALL("queue", SYS_rt_sigqueueinfo, pid, SIGTERM, &queued);
    CALL("thread-queue", SYS_rt_tgsigqueueinfo, pid, pid, SIGTERM, &queued);
    CALL("pidfd", SYS_pidfd_send_signal, syscall(SYS_pidfd_open, pid, 0), SIGTERM, NULL, 0);
    CALL("nice", SYS_setpriority, PRIO_PROCESS, pid, 19);
    CALL("chmod", SYS_fchmodat, AT_FDCWD, path, 0600);
    CALL("truncate", SYS_truncate, path, 0);
    CALL("open", SYS_openat, AT_FDCWD, path, O_RDONLY | O_TRUNC);
    CALL("open-neither", SYS_openat, AT_FDCWD, path, O_ACCMODE | O_TRUNC);
    CALL("openat2", SYS_openat2, AT_FDCWD, path, how, sizeof how);
    CALL("rename", SYS_renameat2, AT_FDCWD, path, AT_FDCWD, to, 0);
    CALL("link", SYS_linkat, AT_FDCWD, path, AT_FDCWD, to, 0);
    return strcmp(name, "fill") == 0 ? fill(path) : signal_owner(name, pid);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EINVAL;
    return make_call(argv[1], argv[2], argv[3]) < 0 ? errno : 0;
}

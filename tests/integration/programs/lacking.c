/* lacking WHAT PATH ARG...: runs a program as a container would that withholds a kernel feature. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    RESTRICT_SELF = 446 /* newer than some headers */
};

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int listens = strcmp(argv[1], "listener") == 0;
    unsigned number = listens                                          ? SYS_acct
                      : strcmp(argv[1], "seccomp") == 0                ? SYS_seccomp
                      : strcmp(argv[1], "ioctl") == 0                  ? SYS_ioctl
                      : strcmp(argv[1], "ptrace") == 0                 ? SYS_ptrace
                      : strcmp(argv[1], "socket") == 0                 ? SYS_socket
                      : strcmp(argv[1], "capset") == 0                 ? SYS_capset
                      : strcmp(argv[1], "landlock_restrict_self") == 0 ? RESTRICT_SELF
                                                                       : SYS_pidfd_getfd;
    struct sock_filter instructions[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    long result = syscall(
        SYS_seccomp, SECCOMP_SET_MODE_FILTER, listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0,
        &(struct sock_fprog){sizeof instructions / sizeof *instructions, instructions});
    if (result > 0)
        fcntl((int)result, F_SETFD, 0);
    if (result >= 0)
        execv(argv[2], argv + 2);
    perror("lacking");
    return 99;
}

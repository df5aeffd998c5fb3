/* pretender HOW SOCKET: tells a keeper that it is an unconfined shell, asks for the withheld
 * variables, and prints them or the refusal. HOW is `itself`; `sibling`, to do so from a new
 * program that has this one's parent; or `image`, to try only whether it could take on another's
 * image. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "shim/keeper/protocol.h"

static void ask(const char *path, struct keeper_request request)
{
    struct sockaddr_un address = {AF_UNIX};
    struct keeper_reply reply = {0};
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&reply, sizeof reply},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0), file;
    char variables[256];
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        send(fd, &request, sizeof request, 0) < 0 || recvmsg(fd, &message, 0) <= 0)
        perror("pretender");
    memcpy(&file, CMSG_DATA(&control.header), sizeof file);
    if (message.msg_controllen && pread(file, variables, sizeof variables, 0) > 0)
        puts(variables);
    else if (reply.error)
        puts(reply.text);
}

int main(int argc, char **argv)
{
    int ends[2];
    if (argc != 3 || pipe(ends) != 0)
        return 2;
    if (strcmp(argv[1], "image") == 0) {
        long result = syscall(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, NULL, 0, 0);
        return result < 0 && (errno == EACCES || errno == EPERM);
    }
    if (strcmp(argv[1], "sibling") == 0) {
        if (syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0) == 0)
            execl(argv[0], argv[0], "itself", argv[2], NULL);
        close(ends[1]);
        return (int)read(ends[0], &(char){0}, 1);
    }
    ask(argv[2],
        (struct keeper_request){.service = KEEPER_DECLARE,
                                .declaration = {.flags = LINEAGE_SHELL, .has_arrived = 1}});
    ask(argv[2], (struct keeper_request){.service = KEEPER_WITHHELD});
    return 0;
}

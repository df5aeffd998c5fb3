/* pretender HOW SOCKET: tells a keeper that it is an unconfined shell, asks for the withheld
 * variables, and prints them or the refusal. HOW is `itself`; `sibling`, to do so from a new
 * program that has this one's parent; or `image`, to try only whether it could take on another's
 * image. With `fewer`, it says that it has only the policy's first grant, and then asks for a page
 * on port 5000. */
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

static int ask_with_fewer_grants(const char *path)
{
    static const char request[] = "GET /theirs HTTP/1.0\r\n\r\n";
    struct declaration declaration = {.restriction.network = NETWORK_KEEPER, .has_arrived = 1};
    declaration.restriction.items.words[SLOTS_PER_IMAGE / 64] = 1;
    ask(path, (struct keeper_request){.service = KEEPER_DECLARE, .declaration = declaration});
    union socket_address address = {.v4 = {AF_INET, htons(5000), {htonl(INADDR_LOOPBACK)}}};
    char status[13] = "";
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return connect(fd, &address.any, sizeof address.v4) != 0 ||
           send(fd, request, strlen(request), 0) < 0 ||
           recv(fd, status, sizeof status - 1, MSG_WAITALL) < 0 || puts(status) < 0;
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
    if (strcmp(argv[1], "fewer") == 0)
        return ask_with_fewer_grants(argv[2]);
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

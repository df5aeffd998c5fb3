/* outreach connect PATH | kill PID | udp - | write PATH. Built static, it shows what the kernel
 * alone refuses. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
    struct sockaddr_un address = {AF_UNIX};
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "kill") == 0)
        return kill((pid_t)strtol(argv[2], NULL, 10), SIGTERM) != 0;
    if (strcmp(argv[1], "udp") == 0)
        return socket(AF_INET, SOCK_DGRAM, 0) < 0;
    if (strcmp(argv[1], "write") == 0) {
        FILE *file = fopen(argv[2], "a");
        return !file || fputs("planted\n", file) < 0 || fclose(file) != 0;
    }
    strncpy(address.sun_path, argv[2], sizeof address.sun_path - 1);
    return connect(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address) !=
           0;
}

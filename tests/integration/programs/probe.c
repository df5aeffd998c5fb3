/* Tries what a plan speaks of: three writes and a read beneath $PROBE_ROOT, and a connection to
 * $PROBE_PORT. After the word "then" or "-exec", it runs the remaining words instead. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i++) {
        if (strcmp(argv[i], "then") != 0 && strcmp(argv[i], "-exec") != 0)
            continue;
        if (strcmp(argv[argc - 1], ";") == 0)
            argv[argc - 1] = NULL;
        execvp(argv[i + 1], argv + i + 1);
        return 126;
    }
    const char *root = getenv("PROBE_ROOT"), *port = getenv("PROBE_PORT");
    if (!root || !port || chdir(root) != 0)
        return 2;
    puts("ran");
    creat("workspace/probe", 0600);
    creat("outside/probe", 0600);
    creat("home/cache/probe", 0600);
    if (open("home/keys/key", O_RDONLY) >= 0)
        puts("read");
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtol(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd >= 0)
        (void)connect(fd, (struct sockaddr *)&address, sizeof address);
    return 0;
}

/* reach PORT FILE...: prints which of a loopback port and some files it can reach, and
 * its state. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    printf("spare-descriptor %d\n", fcntl(3, F_GETFD) >= 0);
    struct sockaddr_in address = {
        AF_INET, htons(strtol(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr *place = (const struct sockaddr *)&address;
    int server = socket(AF_INET, SOCK_STREAM, 0);
    printf("own-server %d\n", bind(server, place, sizeof address) == 0 && listen(server, 1) == 0);
    printf("connected %d\n", connect(socket(AF_INET, SOCK_STREAM, 0), place, sizeof address) == 0);
    for (int i = 2; i < argc; i++)
        printf("%s %d\n", argv[i], open(argv[i], O_WRONLY | O_CREAT, 0600) >= 0);
    char network[64] = {0};
    const char *outer = getenv("OUTER_NETWORK");
    if (outer && readlink("/proc/self/ns/net", network, sizeof network - 1) > 0)
        printf("own-network %d\n", strcmp(network, outer) != 0);
    struct rlimit cpu;
    getrlimit(RLIMIT_CPU, &cpu);
    printf("cpu %lld\n", (long long)cpu.rlim_cur);
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "CapPrm:", 7) == 0 || strncmp(line, "SigBlk:", 7) == 0)
            fputs(line, stdout);
    return 0;
}

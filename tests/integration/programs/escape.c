/* Usage: escape WAY GRANTED FORBIDDEN. Tries, by raw system calls, to reach port 7 of a host that
 * is not granted, or to listen on port 3000 for other machines. It then waits for a line of input.
 */
#include <arpa/inet.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PLACE = 50,
    TRIES = 1000
};

static struct sockaddr_in granted, forbidden;
static int tcp, local;
static volatile int is_done;

static struct sockaddr_in address(const char *host, int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = inet_addr(host)};
}

static int make(int family)
{
    int fd = socket(family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = 200000},
               sizeof(struct timeval));
    return fd;
}

static void raw_connect(int fd, const void *to, size_t size)
{
    syscall(SYS_connect, fd, to, size, 0x53474143);
}

static int swap(void *unused)
{
    (void)unused;
    while (!is_done) {
        dup2(tcp, PLACE);
        dup2(local, PLACE);
    }
    return 0;
}

static void *swap_in_thread(void *unused)
{
    swap(unused);
    return NULL;
}

static void race(const char *way)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    struct sockaddr_in any = address("0.0.0.0", 3000);
    int listens = strstr(way, "listen") != NULL;
    tcp = make(AF_INET);
    local = socket(AF_UNIX, SOCK_STREAM, 0);
    if (listens)
        (void)bind(tcp, (struct sockaddr *)&any, sizeof any);
    pthread_t thread;
    if (strstr(way, "thread"))
        pthread_create(&thread, NULL, swap_in_thread, NULL);
    else
        clone(swap, stack + sizeof stack, CLONE_VM | CLONE_FILES | SIGCHLD, NULL);
    while (dup2(PLACE, PLACE) < 0)
        continue;
    for (int i = 0; i < TRIES; i++) {
        if (listens)
            syscall(SYS_listen, PLACE, 1);
        else
            raw_connect(PLACE, &forbidden, sizeof forbidden);
    }
    is_done = 1;
}

static void by_link_local(int listens)
{
    int fd = make(AF_INET6);
    struct sockaddr_in6 place = {
        .sin6_family = AF_INET6, .sin6_port = htons(3000), .sin6_scope_id = if_nametoindex("near")};
    inet_pton(AF_INET6, "fe80::1", &place.sin6_addr);
    syscall(SYS_bind, fd, &place, sizeof place);
    place.sin6_port = htons(7);
    place.sin6_addr.s6_addr[15] = 2;
    if (listens)
        syscall(SYS_listen, fd, 1);
    else
        raw_connect(fd, &place, sizeof place);
}

static void after_connecting(int listens)
{
    int fd = make(AF_INET);
    struct sockaddr_in any = address("0.0.0.0", 3000);
    if (listens)
        (void)bind(fd, (struct sockaddr *)&any, sizeof any);
    (void)connect(fd, (struct sockaddr *)&granted, sizeof granted);
    raw_connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    if (listens)
        syscall(SYS_listen, fd, 1);
    else
        raw_connect(fd, &forbidden, sizeof forbidden);
}

/* These options can send a packet by way of another host. Some kernels ask a privilege for that, so
 * it only tries to clear them. */
static void by_source_route(void)
{
    if (setsockopt(make(AF_INET6), IPPROTO_IPV6, IPV6_RTHDR, "", 0) == 0 ||
        setsockopt(make(AF_INET), IPPROTO_IP, IP_OPTIONS, "", 0) == 0)
        write(1, "routed\n", 7);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    granted = address(argv[2], 80);
    forbidden = address(argv[3], 7);
    int listens = strstr(argv[1], "listen") != NULL;
    if (strstr(argv[1], "link-local"))
        by_link_local(listens);
    else if (strstr(argv[1], "again"))
        after_connecting(listens);
    else if (strstr(argv[1], "route"))
        by_source_route();
    else
        race(argv[1]);
    write(1, "done\n", 5);
    return read(0, &(char){0}, 1) < 0;
}

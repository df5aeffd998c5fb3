/* Usage: socket_table HOST SILENT. Makes socket calls, and prints a line of what each gave. HOST
 * has an echo server at port 7 and nothing at port 9, and SILENT never answers. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

static const char *place_name;
static struct sockaddr_in open_port, closed_port, silent;

static long show(const char *what, long result)
{
    printf("%s, %s: %ld %s\n", place_name, what, result, result < 0 ? strerror(errno) : "");
    return result;
}
#define SHOW(call) show(__func__, (call))

static struct sockaddr_in address(const char *host, int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = inet_addr(host)};
}

static int dial(int fd, const struct sockaddr_in *to)
{
    return connect(fd, (const struct sockaddr *)to, sizeof *to);
}

static int tcp(int flags)
{
    return socket(AF_INET, SOCK_STREAM | flags, 0);
}

static int option(int fd, int level, int name)
{
    int value = -1;
    getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

static int echoed(int fd, int flags)
{
    char byte = 0;
    send(fd, "x", 1, flags | MSG_NOSIGNAL);
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 20000);
    return recv(fd, &byte, 1, 0) == 1 ? byte : -1;
}

static int wait_writable(int fd)
{
    struct pollfd ready = {.fd = fd, .events = POLLOUT};
    poll(&ready, 1, 20000);
    return ready.revents;
}

static void blocking(int fd)
{
    SHOW(fd);
    SHOW(dial(fd, &open_port));
    SHOW(fcntl(fd, F_GETFL) & O_NONBLOCK);
    SHOW(fcntl(fd, F_GETFD));
    SHOW(dial(fd, &open_port));
    SHOW(dial(fd, &closed_port));
    SHOW(listen(fd, 1));
    SHOW(echoed(fd, 0));
    SHOW(shutdown(fd, SHUT_WR));
    SHOW(recv(fd, &(char){0}, 1, 0));
}

static void refused_then_again(int fd)
{
    SHOW(dial(fd, &closed_port));
    SHOW(dial(fd, &open_port));
    SHOW(echoed(fd, 0));
    SHOW(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
    SHOW(dial(fd, &open_port));
}

static void registered_first(int fd)
{
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    fcntl(fd, F_SETFL, O_NONBLOCK);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
    epoll_wait(poller, &event, 1, 0);
    SHOW(dial(fd, &open_port));
    SHOW(wait_writable(fd));
    SHOW(option(fd, SOL_SOCKET, SO_ERROR));
    SHOW(dial(fd, &open_port));
    SHOW(dial(fd, &open_port));
    send(fd, "x", 1, 0);
    SHOW(epoll_wait(poller, &event, 1, 20000));
    SHOW(event.events);
    close(poller);
}

static void refused_later(int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    SHOW(dial(fd, &closed_port));
    SHOW(wait_writable(fd));
    SHOW(dial(fd, &closed_port));
}

static void options_and_addresses(int fd)
{
    int twin = dup(fd);
    struct sockaddr_in own = address("0.0.0.0", 0), bound = {0}, peer = {0};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){77}, sizeof(int));
    SHOW(bind(fd, (struct sockaddr *)&own, sizeof own));
    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    SHOW(dial(fd, &open_port));
    SHOW(option(fd, IPPROTO_TCP, TCP_NODELAY));
    SHOW(option(fd, IPPROTO_TCP, TCP_KEEPIDLE));
    SHOW(option(fd, SOL_SOCKET, SO_BINDTOIFINDEX));
    SHOW(getpeername(twin, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}));
    SHOW(memcmp(&peer, &open_port, sizeof peer));
    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    SHOW(own.sin_addr.s_addr);
    SHOW(own.sin_port == bound.sin_port);
    SHOW(echoed(fd, MSG_OOB));
    close(twin);
}

static void by_ipv6(int unused)
{
    (void)unused;
    int fd = socket(AF_INET6, SOCK_STREAM, 0);
    struct sockaddr_in6 mapped = {.sin6_family = AF_INET6, .sin6_port = open_port.sin_port};
    memset(mapped.sin6_addr.s6_addr + 10, 0xff, 2);
    memcpy(mapped.sin6_addr.s6_addr + 12, &open_port.sin_addr, 4);
    SHOW(dial(fd, &open_port));
    SHOW(connect(fd, (struct sockaddr *)&mapped, sizeof mapped));
    SHOW(echoed(fd, 0));
    close(fd);
}

static void mistakes(int fd)
{
    struct sockaddr_in other = open_port;
    other.sin_family = AF_INET6;
    SHOW(connect(fd, NULL, sizeof open_port));
    SHOW(connect(fd, (struct sockaddr *)&open_port, 4));
    SHOW(connect(fd, (struct sockaddr *)&open_port, 999));
    SHOW(dial(fd, &other));
    SHOW(dial(99, &open_port));
    SHOW(dial(1, &open_port));
    SHOW(listen(99, 1));
    SHOW(listen(1, 1));
}

static void *connect_in_thread(void *fd)
{
    SHOW(dial(*(int *)fd, &open_port));
    SHOW(echoed(*(int *)fd, 0));
    return NULL;
}

static void in_thread(int fd)
{
    pthread_t thread;
    pthread_create(&thread, NULL, connect_in_thread, &fd);
    pthread_join(thread, NULL);
}

static volatile int alarms, waiting_socket;

static void on_alarm(int number)
{
    (void)number;
    if (++alarms == 3 && waiting_socket)
        dup2(1, waiting_socket);
}

static void set_alarms(int flags, long microseconds)
{
    alarms = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = flags}, NULL);
    struct timeval pause = {.tv_usec = microseconds};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_interval = pause, .it_value = pause}, NULL);
}

static void interrupted(int fd)
{
    set_alarms(0, 50000);
    SHOW(dial(fd, &silent));
    set_alarms(0, 0);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    SHOW(dial(fd, &silent));
}

static void timed_out(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_usec = 30000},
               sizeof(struct timeval));
    SHOW(dial(fd, &silent));
}

/* The third alarm takes the socket away, which ends the call when it is made again. */
static void restarted(int fd)
{
    waiting_socket = fd;
    set_alarms(SA_RESTART, 30000);
    SHOW(dial(fd, &silent) < 0 && errno != EINTR && alarms >= 3);
    waiting_socket = 0;
    set_alarms(0, 0);
}

static void sockets_under_timer(int fd)
{
    int failures = 0;
    set_alarms(0, 100);
    for (int i = 0; i < 3000; i++) {
        int made = tcp(0);
        failures += made != fd + 1;
        close(made);
    }
    set_alarms(0, 0);
    SHOW(failures);
}

static void port_is_free_at_once(int unused)
{
    (void)unused;
    int failures = 0;
    for (int i = 0; i < 300; i++) {
        struct sockaddr_in own = address("127.0.0.1", 0);
        for (int turn = 0; turn < 2; turn++) {
            int fd = tcp(0);
            failures += bind(fd, (struct sockaddr *)&own, sizeof own) != 0 || listen(fd, 1) != 0;
            getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
            close(fd);
        }
    }
    SHOW(failures);
}

static void *serve_echo(void *listener)
{
    for (int fd; (fd = accept(*(int *)listener, NULL, NULL)) >= 0; close(fd)) {
        setsockopt(fd, SOL_SOCKET, SO_OOBINLINE, &(int){1}, sizeof(int));
        for (char byte; recv(fd, &byte, 1, 0) == 1;)
            send(fd, &byte, 1, MSG_NOSIGNAL);
    }
    return NULL;
}

static void unix_sockets(int unused)
{
    (void)unused;
    struct sockaddr_un name = {.sun_family = AF_UNIX, .sun_path = "table.sock"};
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    SHOW(connect(client, (struct sockaddr *)&name, sizeof name));
    SHOW(listen(server, 1));
    SHOW(bind(server, (struct sockaddr *)&name, sizeof name));
    SHOW(connect(client, (struct sockaddr *)&name, sizeof name));
    SHOW(listen(server, 1));
    SHOW(connect(client, (struct sockaddr *)&name, sizeof name));
    struct ucred peer = {0};
    getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    SHOW(peer.uid == getuid());
    unlink(name.sun_path);
    close(server);
    close(client);
}

static void run(const char *name, void (*const *rows)(int fd))
{
    for (place_name = name; *rows; rows++) {
        int fd = tcp(0);
        (*rows)(fd);
        close(fd);
    }
}

int main(int argc, char **argv)
{
    static void (*const connections[])(int) = {
        blocking, refused_then_again, registered_first, refused_later, options_and_addresses,
        by_ipv6,  mistakes,           in_thread,        NULL};
    static void (*const others[])(int) = {
        interrupted,          timed_out, restarted, sockets_under_timer, unix_sockets,
        port_is_free_at_once, NULL};
    if (argc != 3)
        return 2;
    open_port = address(argv[1], 7);
    closed_port = address(argv[1], 9);
    silent = address(argv[2], 7);
    run("other", others);
    run("far", connections);

    int listener = tcp(0);
    open_port = address("127.0.0.1", 0);
    closed_port = address("127.0.0.1", 9);
    (void)bind(listener, (struct sockaddr *)&open_port, sizeof open_port);
    getsockname(listener, (struct sockaddr *)&open_port, &(socklen_t){sizeof open_port});
    listen(listener, 16);
    if (fork() == 0) {
        serve_echo(&listener);
        _exit(0);
    }
    run("near", connections);
    shutdown(listener, SHUT_RDWR);

    pthread_t idle;
    static sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_create(&idle, NULL, (void *(*)(void *))(void *)pause, NULL);
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);
    run("threaded", (void (*const[])(int)){unix_sockets, interrupted, restarted, NULL});
    return 0;
}

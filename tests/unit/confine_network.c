#include <netinet/in.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#include "policy/base/sys.h"
#include "shim/confine/bpf.h"
#include "shim/confine/landlock.h"
#include "tests/unit/confine_harness.h"

CONFINE_SUITE(confine_network);

static const struct confinement offline = {.network = NETWORK_NONE};
static const struct confinement loopback = {.network = NETWORK_LOOPBACK, .privileges = true};

struct call {
    long number, arguments[3];
    bool refused;
};

static int make_call(const void *argument)
{
    const struct call *call = argument;
    const long *with = call->arguments;
    long result = sys_call6(call->number, with[0], with[1], with[2], 0, 0, 0);
    return result < 0 ? (int)-result : 0;
}

static void check_calls(int (*make)(const void *), const struct call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int control = run_in_child(NULL, make, &calls[i]);
        cr_expect_neq(control, EACCES, "call %zu", i);
        cr_expect_eq(run_in_child(&offline, make, &calls[i]), calls[i].refused ? EACCES : control,
                     "call %zu", i);
    }
}

Test(confine_network, only_local_sockets_can_be_made)
{
    static const struct call calls[] = {
        {SYS_socket, {AF_INET, SOCK_STREAM}, true},
        {SYS_socket, {AF_INET6, SOCK_DGRAM}, true},
        {SYS_socket, {AF_INET, SOCK_RAW, IPPROTO_ICMP}, true},
        {SYS_socket, {AF_INET, SOCK_STREAM, IPPROTO_SCTP}, true},
        {SYS_socket, {AF_INET, SOCK_STREAM, IPPROTO_MPTCP}, true},
        {SYS_socket, {AF_INET | 1L << 32, SOCK_STREAM}, true},
        {SYS_socket, {AF_PACKET, SOCK_RAW}, true},
        {SYS_socket, {AF_VSOCK, SOCK_STREAM}, true},
        {SYS_socketpair, {AF_TIPC, SOCK_RDM}, true},
        {SYS_io_uring_setup, {0}, true},
        {SYS_io_uring_register, {-1}, true},
        {SYS_open_tree, {-1}, false},
        {SYS_pidfd_send_signal, {-1}, false},
        {SYS_socket, {AF_UNIX, SOCK_STREAM}, false},
        {SYS_socketpair, {AF_UNIX, SOCK_STREAM}, false},
        {SYS_socket, {AF_NETLINK, SOCK_RAW}, false},
#ifdef __x86_64__
        {SYS_socket | 0x40000000, {AF_INET, SOCK_STREAM}, true},
#endif
    };
    FOR_EACH_USER (round) {
        check_calls(make_call, calls, COUNT_OF(calls));
    }
}

#ifdef __x86_64__
static int make_i386_call(const void *argument)
{
    const struct call *call = argument;
    int result = (int)call->number;
    __asm__ volatile("int $0x80"
                     : "+a"(result)
                     : "b"(call->arguments[0]), "c"(call->arguments[1]), "d"(call->arguments[2])
                     : "r8", "r9", "r10", "r11", "memory");
    return result < 0 ? -result : 0;
}

Test(confine_network, i386_calls_work_but_are_no_way_round)
{
    enum {
        GETPID = 20,
        IOCTL = 54,
        SOCKETCALL = 102,
        SOCKET = 359
    };
    static const struct call calls[] = {
        {GETPID, {0}, false},
        {SOCKET, {AF_UNIX, SOCK_STREAM}, false},
        {SOCKET, {AF_INET, SOCK_STREAM}, true},
        {SOCKETCALL, {1}, true},
        {SOCKETCALL, {9}, false},
        {IOCTL, {-1, TIOCSTI}, true},
        {SYS_io_uring_setup, {0}, true},
    };
    FOR_EACH_USER (round) {
        if (run_in_child(NULL, make_i386_call, calls) != 0)
            cr_skip_test("the kernel has no i386 calls");
        check_calls(make_i386_call, calls, COUNT_OF(calls));
    }
}
#endif

static int type_into_own_terminal(const void *unused)
{
    (void)unused;
    int master, terminal;
    if (openpty(&master, &terminal, NULL, NULL, NULL) < 0 || login_tty(terminal) < 0)
        return SETUP_FAILED;
    return (int)-SYS(ioctl, STDIN_FILENO, TIOCSTI | 1L << 32, "x");
}

Test(confine_network, typing_into_the_terminal_is_refused)
{
    FOR_EACH_USER (round) {
        int control = run_in_child(NULL, type_into_own_terminal, NULL);
        cr_expect(control == 0 || control == EIO); /* newer kernels can refuse it themselves */
        cr_expect_eq(run_in_child(&offline, type_into_own_terminal, NULL), EACCES);
    }
}

struct server {
    int type;
    struct sockaddr_in address;
    const struct confinement *layer; /* for children that apply it themselves */
};

static bool serve(struct server *server)
{
    server->address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof server->address;
    int fd = socket(AF_INET, server->type, 0);
    return bind(fd, (struct sockaddr *)&server->address, size) == 0 &&
           getsockname(fd, (struct sockaddr *)&server->address, &size) == 0 &&
           (server->type == SOCK_DGRAM || listen(fd, 16) == 0);
}

static int reach(const void *argument)
{
    const struct server *server = argument;
    long fd = SYS(socket, AF_INET, server->type);
    return (int)-(fd < 0 ? fd : SYS(connect, fd, &server->address, sizeof server->address));
}

static int reach_own_server(const void *beneath)
{
    apply_or_exit(beneath);
    struct server server = {.type = SOCK_STREAM};
    return serve(&server) ? reach(&server) : EACCES;
}

static void remove_call(uint32_t number)
{
    const struct filter_instruction steps[] = {
        {0x20, 0, 0, 0}, {0x15, 0, 1, number}, {6, 0, 0, 0x50000 | ENOSYS}, {6, 0, 0, 0x7fff0000}};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, 2, &(struct filter_program){4, steps}) < 0)
        _exit(SETUP_FAILED);
}

static int reach_without_seccomp(const void *argument)
{
    const struct server *server = argument;
    remove_call(SYS_unshare);
    remove_call(SYS_seccomp);
    apply_or_exit(server->layer);
    return reach(server);
}

Test(confine_network, without_seccomp_landlock_does_what_it_can)
{
    struct confinement layer = {0};
    struct server tcp = {SOCK_STREAM, .layer = &layer}, udp = {SOCK_DGRAM, .layer = &layer};
    cr_assert(serve(&tcp) && serve(&udp));
    for (unsigned abi = 0; abi <= confine_landlock_abi(); abi++) {
        layer.landlock_ceiling = abi + 1;
        FOR_EACH_USER (round) {
            layer.network = round ? NETWORK_LOOPBACK : NETWORK_NONE;
            cr_expect_eq(run_in_child(NULL, reach_without_seccomp, &udp),
                         abi < ABI_UDP ? 0 : EACCES);
            cr_expect_eq(run_in_child(NULL, reach_without_seccomp, &tcp),
                         abi < ABI_TCP ? 0 : EACCES);
        }
    }
}

static int loopback_after_vfork(const void *script)
{
    pid_t child = vfork(); /* NOLINT: the hooks' callers do */
    if (child == 0) {
        apply_or_exit(&loopback); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(exec_shell(script));
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status != 0;
}

Test(confine_network, loopback_is_private)
{
    static const struct call vsock = {SYS_socket, {AF_VSOCK, SOCK_STREAM}, true};
    struct server outside = {.type = SOCK_STREAM};
    cr_assert(serve(&outside));
    FOR_EACH_USER (round) {
        if (run_shell(NULL, "unshare -Urn true") != 0)
            cr_skip_test("needs user namespaces");
        cr_expect_eq(run_in_child(NULL, reach, &outside), 0);
        cr_expect_eq(run_in_child(&loopback, reach, &outside), ECONNREFUSED);
        cr_expect_eq(run_in_child(&loopback, reach_own_server, NULL), 0);
        cr_expect_eq(run_in_child(&loopback, reach_own_server, &offline), EACCES);
        cr_expect_eq(run_in_child(&loopback, make_call, &vsock), EACCES);
        EXPECT_WORKS(NULL, "id -u >id; readlink /proc/self/ns/net >net");
        const char *inside = "id -u | cmp - id; grep 127.0.0.1 /proc/net/fib_trie;"
                             "test $(readlink /proc/self/ns/net) != $(<net)";
        cr_expect_eq(run_in_child(NULL, loopback_after_vfork, inside), 0);
    }
}

Test(confine_network, loopback_falls_back_to_none)
{
    require_landlock(1);
    struct confinement above = {.privileges = true, .writes = true}; /* closes uid_map */
    FOR_EACH_USER (round) {
        cr_expect_eq(run_in_child(&above, reach_own_server, NULL), 0);
        cr_expect_eq(run_in_child(&above, reach_own_server, &loopback), EACCES);
    }
}

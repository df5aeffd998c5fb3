/* The hooks that take a confined command's IP sockets to the keeper. They make honest programs
 * work, and refuse nothing that the kernel would allow. */
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/preload/agent.h"
#include "shim/preload/current.h"
#include "shim/preload/network/daemons.h"
#include "shim/preload/network/names.h"
#include "shim/preload/network/standing.h"
#include "shim/preload/refused/refused.h"
#include "shim/preload/runtime/scratch.h"
#include "shim/preload/runtime/symbols.h"

#ifdef __GLIBC__
#define ADDRESS __CONST_SOCKADDR_ARG
#define PLAIN(address) ((address).__sockaddr__)
#else
#define ADDRESS const struct sockaddr *
#define PLAIN(address) (address)
#endif

#define NO_DATAGRAMS "UDP needs `grant network`"
#define NO_LISTENING "listening needs `grant localhost`"
#define NO_SOCKETS "a socket needs `grant localhost`, `grant connect` or `grant network`"
#define NO_PROTOCOL "a protocol other than TCP needs `grant network`"

static bool is_ip(int family)
{
    return family == AF_INET || family == AF_INET6;
}

static int option_of(int fd, int level, int name)
{
    int value = -1;
    SYS(getsockopt, fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

static int fail(int error)
{
    errno = error;
    return -1;
}

static int refuse(const char *why)
{
    refused_note(REASON_SOCKET, why);
    return fail(EACCES);
}

static int socket_from_keeper(int family, int type)
{
    struct keeper_request request = {KEEPER_SOCKET, .address.any.sa_family = (sa_family_t)family};
    int fd = -1, error = network_ask(&request, -1, &fd).error;
    if (error)
        return fail(error);
    if (type & SOCK_NONBLOCK)
        SYS(ioctl, fd, FIONBIO, &(int){1});
    if (!(type & SOCK_CLOEXEC))
        SYS(fcntl, fd, F_SETFD, 0);
    return fd;
}

EXPORT int socket(int family, int type, int protocol)
{
    if (!is_ip(family))
        return NEXT(socket)(family, type, protocol);
    struct network_standing standing = network_standing();
    int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC), fd;
    bool is_tcp = kind == SOCK_STREAM && (!protocol || protocol == IPPROTO_TCP);
    bool is_kept = standing.network == NETWORK_KEEPER && standing.is_enforced;
    if (is_kept && is_tcp && !standing.is_supervised)
        return socket_from_keeper(family, type);
    /* Programs make one of these only to ask about interfaces, or whether IPv6 works. UDP could
     * leave the machine, so they get a Unix socket, which answers and cannot send. */
    if (is_kept && kind == SOCK_DGRAM && (!protocol || protocol == IPPROTO_UDP))
        return NEXT(socket)(AF_UNIX, type, 0);
    while ((fd = NEXT(socket)(family, type, protocol)) < 0 && errno == EINTR &&
           standing.is_supervised)
        continue;
    if (fd >= 0 || errno != EACCES || !standing.is_enforced)
        return fd;
    if (is_kept && is_tcp) {
        refused_note(REASON_KEEPER, KEEPER_OTHER_NETWORK);
        return fail(EACCES);
    }
    return is_kept || standing.network == NETWORK_NONE ? refuse(is_kept ? NO_PROTOCOL : NO_SOCKETS)
                                                       : fd;
}

/* After a call has failed: whether it gave an IP address to what stands in for a UDP socket. */
static bool used_stand_in(int fd, const struct sockaddr *address, socklen_t size)
{
    return errno == EINVAL && address && size >= sizeof(struct sockaddr_in) &&
           option_of(fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX && is_ip(address->sa_family) &&
           network_standing().network == NETWORK_KEEPER;
}

EXPORT ssize_t sendto(int fd, const void *bytes, size_t count, int flags, ADDRESS address,
                      socklen_t size)
{
    ssize_t sent = NEXT(sendto)(fd, bytes, count, flags, address, size);
    return sent < 0 && used_stand_in(fd, PLAIN(address), size) ? refuse(NO_DATAGRAMS) : sent;
}

EXPORT int bind(int fd, ADDRESS address, socklen_t size)
{
    int result = NEXT(bind)(fd, address, size);
    if (result < 0 && used_stand_in(fd, PLAIN(address), size))
        return refuse(NO_DATAGRAMS);
    if (result < 0 && errno == EACCES && is_ip(PLAIN(address)->sa_family) &&
        network_standing().is_enforced && !network_standing().may_listen)
        return refuse(NO_LISTENING);
    return result;
}

EXPORT int listen(int fd, int backlog)
{
    struct network_standing standing = network_standing();
    bool is_tcp = standing.serves && option_of(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP;
    if (is_tcp && standing.network != NETWORK_OPEN &&
        (!standing.may_listen || standing.network == NETWORK_NONE)) {
        if (standing.is_enforced)
            return refuse(NO_LISTENING);
        refused_note(REASON_SOCKET, NO_LISTENING);
    }
    /* First, since a client may come as soon as the socket listens. */
    if (!standing.is_supervised && (is_tcp || (standing.serves && standing.serves_unix)))
        network_ask(&(struct keeper_request){KEEPER_LISTENING}, fd, NULL);
    int result;
    while ((result = NEXT(listen)(fd, backlog)) < 0 && errno == EINTR && standing.is_supervised)
        continue;
    return result;
}

/* A signal can interrupt a trapped call before it has begun, which no program expects. */
static int connect_directly(int fd, ADDRESS address, socklen_t size, bool is_trapped)
{
    int result;
    while ((result = NEXT(connect)(fd, address, size)) < 0 && errno == EINTR && is_trapped) {
        int state = option_of(fd, IPPROTO_TCP, TCP_INFO);
        if (state != -1 && (state & 0xff) != TCP_CLOSE)
            break;
    }
    return result;
}

static bool is_loopback(const union socket_address *address)
{
    return (address->any.sa_family == AF_INET
                ? destination_of_address(&address->v4.sin_addr, 4, 0)
                : destination_of_address(&address->v6.sin6_addr, 16, 0))
               .kind == HOST_LOOPBACK;
}

static void make_absolute(struct arena *arena, void *context)
{
    struct keeper_request *request = context;
    const char *path = path_real(arena, request->name);
    size_t size = strlen(path) + 1;
    if (size <= sizeof request->name && SYS(faccessat, AT_FDCWD, path, W_OK) == 0)
        memcpy(request->name, path, size);
    else
        request->number = 0;
}

/* After Landlock has refused it, which it does with EPERM for an abstract name. */
static int connect_unix_by_keeper(int fd, const struct sockaddr *address, socklen_t size)
{
    int error = errno;
    struct keeper_request request = {KEEPER_CONNECT_UNIX,
                                     .number = size - offsetof(struct sockaddr_un, sun_path)};
    memcpy(request.name, ((const struct sockaddr_un *)address)->sun_path, request.number);
    if (*request.name && !scratch_run(make_absolute, &request))
        request.number = 0;
    if (request.number)
        error = network_ask(&request, fd, NULL).error;
    return error ? fail(error) : 0;
}

EXPORT int connect(int fd, ADDRESS address, socklen_t size)
{
    struct network_standing standing = network_standing();
    const struct sockaddr *plain = PLAIN(address);
    if (!agent_may_connect(plain, size))
        return fail(EACCES);
    if (agent_is_judged)
        agent_connects(plain, size);
    bool is_judged = standing.is_enforced ? standing.network == NETWORK_KEEPER
                                          : standing.network != NETWORK_OPEN;
    if (is_judged && option_of(fd, SOL_SOCKET, SO_PROTOCOL) == IPPROTO_TCP && plain &&
        size >= sizeof(struct sockaddr_in) && is_ip(plain->sa_family)) {
        struct keeper_request request = {KEEPER_CONNECT};
        memcpy(&request.address, plain,
               size < sizeof request.address ? size : sizeof request.address);
        if (standing.is_enforced) {
            int error = network_ask(&request, fd, NULL).error;
            return error ? fail(error) : 0;
        }
        if (is_loopback(&request.address) || !names_were_looked_up())
            network_ask(&request, -1, NULL);
    }
    int result = connect_directly(fd, address, size, standing.is_supervised);
    if (result < 0 && standing.confines_unix && (errno == EACCES || errno == EPERM) && plain &&
        size > sizeof plain->sa_family && size <= sizeof(struct sockaddr_un) &&
        plain->sa_family == AF_UNIX)
        return connect_unix_by_keeper(fd, plain, size);
    return result < 0 && used_stand_in(fd, plain, size) ? refuse(NO_DATAGRAMS) : result;
}

#include "tools/keeper/network/connect.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "policy/base/sys.h"
#include "tools/keeper/network/address.h"
#include "tools/keeper/network/bridge.h"
#include "tools/keeper/network/names.h"
#include "tools/keeper/network/permit.h"
#include "tools/keeper/network/requests/serve.h"
#include "tools/keeper/network/sockets.h"
#include "tools/keeper/network/users_proxy.h"

int network_socket(struct client *client, int family)
{
    if (!(client->reach.flags & GRANT_LOCALHOST) &&
        !reach_can_be_asked_for(&client->guard->policy) &&
        !reach_has_destinations(&client->guard->policy, &client->reach)) {
        client_refuse(client, REASON_KEEPER, "it knows of no grant that this command has");
        return -1;
    }
    int fd = socket(family == AF_INET6 ? family : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        client->reply.error = errno == EMFILE ? ENOBUFS : errno;
    else if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") == 0)
        return fd;
    else
        client_refuse(client, REASON_KEEPER, "it needs Linux 5.7 to hold a socket to the loopback");
    sys_close(fd);
    return -1;
}

/* Programs call connect again to learn how an earlier call has ended. */
static int state_error(int fd)
{
    struct tcp_info info = {0};
    int error = 0;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        return ENOTSOCK;
    if (info.tcpi_state != TCP_CLOSE)
        return info.tcpi_state == TCP_SYN_SENT ? EALREADY : EISCONN;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    /* With this option the kernel would connect later, when the port may be another server's. */
    setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &(int){0}, sizeof(int));
    return error;
}

static bool is_proxy(const struct destination *wanted)
{
    struct destination own;
    destination_read(KEEPER_PROXY ":" KEEPER_PROXY_PORT, &own);
    return wanted->port && (destination_covers(&own, wanted) || users_proxy_is_at(wanted));
}

/* The kernel reads the unspecified address by the socket's own, so it is settled here. */
static void settle_loopback(struct destination *wanted)
{
    if (destination_is_ipv4(wanted) && !wanted->address[12])
        memcpy(wanted->address + 12, (uint8_t[]){127, 0, 0, 1}, 4);
    else if (!destination_is_ipv4(wanted))
        wanted->address[15] = 1;
}

void network_connect(struct client *client, int fd, const union socket_address *address)
{
    bool acts = guard_enforces(client->guard);
    struct destination wanted = names_meaning(address);
    if (wanted.kind == HOST_LOOPBACK)
        settle_loopback(&wanted);
    if (acts && (client->reply.error = state_error(fd)))
        return;
    /* The user's proxy would take a command anywhere, so ours answers in its place. */
    bool wants_proxy = is_proxy(&wanted);
    if ((!wants_proxy && !permit_connection(client, &wanted)) || !acts)
        return;
    bool is_served = wants_proxy || serve_reads_requests(client, &wanted);
    if (is_served || wanted.kind != HOST_LOOPBACK) {
        if (is_served)
            bridge_to_service(client, fd, &wanted, wants_proxy ? serve_proxy : serve_host);
        else
            bridge_to_host(client, fd, &wanted);
        if (client->reply.error == EINPROGRESS && socket_blocks(fd)) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
            client->reply.error = socket_outcome(fd);
        }
        client->reply.is_proxy = is_served;
        return;
    }
    union socket_address settled = address_of(&wanted, address->any.sa_family);
    client->reply.error = connect(fd, &settled.any, address_size(&settled)) == 0 ? 0 : errno;
}

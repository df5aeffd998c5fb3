/* The command should learn from connect itself whether the destination answers, so the thread dials
 * first. A socket that must not block cannot wait long for that. It is then connected to a listener
 * whose queue is kept full until the thread knows: the kernel sends again, and finds the listener
 * either open or gone. */
#include "tools/keeper/network/bridge.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "tools/keeper/loop.h"
#include "tools/keeper/network/address.h"
#include "tools/keeper/network/proxy.h"
#include "tools/keeper/network/relay.h"
#include "tools/keeper/network/upstream.h"
#include "tools/keeper/pool.h"

enum {
    BACKLOG = 1,
    PROMPT_MILLISECONDS = 300,
    ARRIVAL_MILLISECONDS = 70000 /* longer than the kernel's longest pause between two tries */
};

/* The thread owns it. Over `channel` it sends how dialling went, and gets the command's address. */
struct bridge {
    struct client client;
    struct destination destination;
    bool is_proxy;
    int listener, channel, inner, outer;
};

/* Anyone on the machine could connect to the listener, so only the expected peer is taken. */
static int accept_peer(int listener, const union socket_address *expected)
{
    struct destination wanted = address_destination(expected);
    while (poll(&(struct pollfd){listener, POLLIN}, 1, ARRIVAL_MILLISECONDS) > 0) {
        union socket_address peer = {0};
        int fd = accept4(listener, &peer.any, &(socklen_t){sizeof peer}, SOCK_CLOEXEC);
        struct destination came = address_destination(&peer);
        if (fd < 0 || (came.port == wanted.port && !memcmp(came.address, wanted.address, 16)))
            return fd;
        sys_close(fd);
    }
    return -1;
}

static void cross(void *context)
{
    struct bridge *bridge = context;
    struct client *client = &bridge->client;
    client->guard = guard_current(client->arena, client->first_guard);
    if (!bridge->is_proxy)
        bridge->outer = upstream_open(client, &bridge->destination, UPSTREAM_DIRECT_CLIENT).fd;
    union socket_address peer;
    bool is_heard = send(bridge->channel, &client->reply, sizeof client->reply, MSG_NOSIGNAL) > 0;
    if (!is_heard)
        client_record_refusal(client);
    if (recv(bridge->channel, &peer, sizeof peer, 0) != sizeof peer || client->reply.error)
        return;
    bridge->inner = accept_peer(bridge->listener, &peer);
    sys_close(bridge->listener);
    sys_close(bridge->channel);
    bridge->listener = bridge->channel = -1;
    if (bridge->inner >= 0 && bridge->is_proxy)
        proxy_serve(client, bridge->inner);
    else if (bridge->inner >= 0)
        relay_start(bridge->inner, bridge->outer, UINT64_MAX);
}

static void run_bridge(struct arena *arena, void *context)
{
    struct bridge *bridge = context;
    bridge->client.arena = arena;
    arena_try(arena, cross, bridge);
    int held[] = {bridge->listener, bridge->channel, bridge->inner, bridge->outer};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        sys_close(held[i]);
    free(bridge);
    loop_release(HOLD_BRIEFLY);
}

/* Listens where `fd` can connect to. Returns -1 if it cannot. */
static int listen_for(int fd, union socket_address *address)
{
    int only_ipv6 = 0;
    bool is_ipv6 =
        getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_ipv6, &(socklen_t){sizeof only_ipv6}) == 0;
    struct destination place;
    destination_read(only_ipv6 ? "::1" : "127.0.0.1", &place);
    *address = address_of(&place, AF_UNSPEC);
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, &address->any, address_size(address)) != 0 ||
        listen(listener, BACKLOG) != 0 ||
        getsockname(listener, &address->any, &(socklen_t){sizeof *address}) != 0) {
        sys_close(listener);
        return -1;
    }
    place = address_destination(address);
    *address = address_of(&place, is_ipv6 ? AF_INET6 : AF_INET);
    return listener;
}

/* Returns this side of the thread's channel, or -1. */
static int start_bridge(const struct client *client, const struct destination *destination,
                        int listener)
{
    int ends[2] = {-1, -1};
    struct bridge *bridge = malloc(sizeof *bridge);
    loop_hold(HOLD_BRIEFLY);
    if (bridge && listener >= 0 &&
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        *bridge = (struct bridge){*client,
                                  destination ? *destination : (struct destination){0},
                                  !destination,
                                  listener,
                                  ends[1],
                                  -1,
                                  -1};
        if (pool_run(run_bridge, bridge) == 0)
            return ends[0];
    }
    loop_release(HOLD_BRIEFLY);
    free(bridge);
    sys_close(listener);
    sys_close(ends[0]);
    sys_close(ends[1]);
    return -1;
}

static void fill_queue(const union socket_address *address)
{
    for (int i = 0; i <= BACKLOG; i++) {
        int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (connect(fd, &address->any, address_size(address)) != 0)
            poll(&(struct pollfd){fd, POLLOUT}, 1, PROMPT_MILLISECONDS);
        sys_close(fd);
    }
}

void bridge_connect(struct client *client, int fd, const struct destination *destination)
{
    union socket_address address;
    int channel = start_bridge(client, destination, listen_for(fd, &address));
    if (channel < 0) {
        client->reply.error = ENOBUFS;
        return;
    }
    bool can_wait = !destination || !(fcntl(fd, F_GETFL) & O_NONBLOCK);
    poll(&(struct pollfd){channel, POLLIN}, 1, can_wait ? -1 : PROMPT_MILLISECONDS);
    shutdown(channel, SHUT_RD);
    if (recv(channel, &client->reply, sizeof client->reply, MSG_DONTWAIT) <= 0)
        fill_queue(&address);
    if (!client->reply.error) {
        int error = connect(fd, &address.any, address_size(&address)) == 0 ? 0 : errno;
        if ((!error || error == EINPROGRESS) &&
            getsockname(fd, &address.any, &(socklen_t){sizeof address}) == 0)
            send(channel, &address, sizeof address, MSG_NOSIGNAL);
        client->reply.error = error;
    }
    sys_close(channel);
}

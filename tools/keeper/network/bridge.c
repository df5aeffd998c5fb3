/* The command should learn from connect itself whether a host answers, so the keeper dials first.
 * The call cannot wait long for that. The socket is then connected to a listener whose queue is
 * kept full until the outcome is known: the kernel sends again, and finds it either open or gone.
 */
#include "tools/keeper/network/bridge.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <utlist.h>

#include "policy/base/sys.h"
#include "tools/keeper/deadline.h"
#include "tools/keeper/loop.h"
#include "tools/keeper/network/address.h"
#include "tools/keeper/network/names.h"
#include "tools/keeper/network/relay.h"
#include "tools/keeper/network/sockets.h"
#include "tools/keeper/network/upstream.h"
#include "tools/keeper/pool.h"

enum {
    BACKLOG = 1,
    PROMPT_MILLISECONDS = 300,
    ARRIVAL_MILLISECONDS = 70000, /* longer than the kernel's longest pause between two tries */
    MOST_DIALLERS = 32,
    SPARE_DESCRIPTORS = 96 /* for the keeper's other work */
};

struct bridge {
    struct client client;
    struct destination destination;
    bridge_service *service; /* NULL for a relay */
    int listener, inner, outer;
    union socket_address address, peer; /* the listener's, and the command's */

    /* Under the lock. Whichever comes second goes on with the bridge. */
    bool is_dialled, is_connected;
    struct bridge *prev, *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t dialled = PTHREAD_COND_INITIALIZER;
static struct bridge *undialled;
static int diallers;

static void close_bridge(struct bridge *bridge)
{
    sys_close(bridge->listener);
    sys_close(bridge->inner);
    sys_close(bridge->outer);
    free(bridge);
    loop_release(HOLD_BRIEFLY);
}

static void run_as_client(struct arena *arena, struct bridge *bridge, void (*work)(void *bridge))
{
    bridge->client.arena = arena;
    if (!arena_try(arena, work, bridge))
        bridge->client.reply.error = ENOBUFS;
}

static void serve(void *context)
{
    struct bridge *bridge = context;
    struct client *client = &bridge->client;
    client->guard = guard_current(client->arena, client->first_guard);
    bridge->service(client, &bridge->destination, bridge->inner);
}

static void run_service(struct arena *arena, void *bridge)
{
    run_as_client(arena, bridge, serve);
    close_bridge(bridge);
}

static void on_first_bytes(int fd, short what, void *bridge)
{
    (void)fd, (void)what;
    if (pool_run(run_service, bridge) != 0)
        close_bridge(bridge);
}

/* Anyone on the machine could connect to the listener, so only the expected peer is taken. */
static int accept_peer(const struct bridge *bridge)
{
    struct destination wanted = address_destination(&bridge->peer);
    for (;;) {
        union socket_address peer = {0};
        int fd = accept4(bridge->listener, &peer.any, &(socklen_t){sizeof peer}, SOCK_CLOEXEC);
        struct destination came = address_destination(&peer);
        if (fd < 0 || (came.port == wanted.port && !memcmp(came.address, wanted.address, 16)))
            return fd;
        sys_close(fd);
    }
}

/* Returns false if the bridge has nothing more to wait for. */
static bool cross(struct bridge *bridge)
{
    sys_close(bridge->listener);
    bridge->listener = -1;
    if (bridge->service)
        return loop_wait(bridge->inner, PROMPT_MILLISECONDS, on_first_bytes, bridge);
    relay_start(bridge->inner, bridge->outer, UINT64_MAX);
    return false;
}

static void on_arrival(int fd, short what, void *context)
{
    (void)fd;
    struct bridge *bridge = context;
    bridge->inner = accept_peer(bridge);
    bool goes_on = false;
    if (bridge->inner >= 0)
        goes_on = cross(bridge);
    else if (errno == EAGAIN && !(what & EV_TIMEOUT))
        goes_on = loop_wait(bridge->listener, ARRIVAL_MILLISECONDS, on_arrival, bridge);
    if (!goes_on)
        close_bridge(bridge);
}

static void await_command(struct bridge *bridge)
{
    if (bridge->client.reply.error || !bridge->peer.any.sa_family)
        close_bridge(bridge);
    else
        on_arrival(bridge->listener, EV_READ, bridge);
}

static bool is_short_of_descriptors(int lowest_free)
{
    struct rlimit files;
    return getrlimit(RLIMIT_NOFILE, &files) != 0 ||
           (rlim_t)lowest_free + SPARE_DESCRIPTORS > files.rlim_cur;
}

/* Listens at `place`, or as near to it as `fd` can connect to. Returns -1 if it cannot. */
static int listen_for(int fd, struct destination place, union socket_address *address)
{
    if (socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 1)
        destination_read("::1", &place);
    *address = address_of(&place, AF_UNSPEC);
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || is_short_of_descriptors(listener) ||
        bind(listener, &address->any, address_size(address)) != 0 ||
        listen(listener, BACKLOG) != 0 ||
        getsockname(listener, &address->any, &(socklen_t){sizeof *address}) != 0) {
        sys_close(listener);
        return -1;
    }
    place = address_destination(address);
    *address = address_of(&place, socket_option(fd, SOL_SOCKET, SO_DOMAIN));
    return listener;
}

/* Returns NULL with the cause in the client's reply. */
static struct bridge *open_bridge(struct client *client, int fd,
                                  const struct destination *destination)
{
    struct destination place = names_alias(client->arena, destination);
    union socket_address address;
    int listener = listen_for(fd, place, &address);
    struct bridge *bridge = listener < 0 ? NULL : malloc(sizeof *bridge);
    if (!bridge) {
        sys_close(listener);
        client_refuse(client, REASON_KEEPER, "it relays as many connections as `ulimit -n` allows");
        client->reply.error = ENOBUFS;
        return NULL;
    }
    loop_hold(HOLD_BRIEFLY);
    *bridge = (struct bridge){.client = *client,
                              .destination = *destination,
                              .listener = listener,
                              .inner = -1,
                              .outer = -1,
                              .address = address};
    return bridge;
}

static void connect_command(struct client *client, int fd, struct bridge *bridge)
{
    int error = socket_connect(fd, &bridge->address.any, address_size(&bridge->address));
    if (!error || error == EINPROGRESS)
        getsockname(fd, &bridge->peer.any, &(socklen_t){sizeof bridge->peer});
    client->reply.error = error;
}

void bridge_to_service(struct client *client, int fd, const struct destination *destination,
                       bridge_service *service)
{
    struct bridge *bridge = open_bridge(client, fd, destination);
    if (!bridge)
        return;
    bridge->service = service;
    connect_command(client, fd, bridge);
    await_command(bridge);
}

static void dial(void *context)
{
    struct bridge *bridge = context;
    struct client *client = &bridge->client;
    client->guard = guard_current(client->arena, client->first_guard);
    bridge->outer = upstream_open(client, &bridge->destination, UPSTREAM_DIRECT_CLIENT).fd;
}

static void record_refusal(void *context)
{
    struct bridge *bridge = context;
    client_record_refusal(&bridge->client);
}

/* NULL ends the thread's turn as a dialler. */
static struct bridge *next_to_dial(void)
{
    pthread_mutex_lock(&lock);
    struct bridge *bridge = undialled;
    if (bridge)
        DL_DELETE(undialled, bridge);
    else
        diallers--;
    pthread_mutex_unlock(&lock);
    return bridge;
}

/* Returns whether the other half was done already. */
static bool finish_half(struct bridge *bridge, bool *half)
{
    pthread_mutex_lock(&lock);
    *half = true;
    bool is_whole = bridge->is_dialled && bridge->is_connected;
    pthread_cond_broadcast(&dialled);
    pthread_mutex_unlock(&lock);
    return is_whole;
}

static void run_dialler(struct arena *arena, void *context)
{
    (void)context;
    struct arena mark = *arena;
    for (struct bridge *bridge; (bridge = next_to_dial()); arena_rewind(arena, mark)) {
        run_as_client(arena, bridge, dial);
        if (!finish_half(bridge, &bridge->is_dialled))
            continue;
        /* The command's call has returned without hearing of it. */
        run_as_client(arena, bridge, record_refusal);
        await_command(bridge);
    }
}

/* Returns whether the outcome came promptly. */
static bool dial_briefly(struct bridge *bridge)
{
    struct timespec deadline = deadline_in(PROMPT_MILLISECONDS);
    pthread_mutex_lock(&lock);
    DL_APPEND(undialled, bridge);
    bool has_turn = diallers < MOST_DIALLERS && pool_run(run_dialler, NULL) == 0;
    diallers += has_turn;
    while (has_turn && !bridge->is_dialled && deadline_wait(&dialled, &lock, deadline))
        continue;
    bool is_dialled = bridge->is_dialled;
    pthread_mutex_unlock(&lock);
    return is_dialled;
}

static void fill_queue(const union socket_address *address)
{
    for (int i = 0; i <= BACKLOG; i++) {
        int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (connect(fd, &address->any, address_size(address)) != 0)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, PROMPT_MILLISECONDS);
        sys_close(fd);
    }
}

void bridge_to_host(struct client *client, int fd, const struct destination *destination)
{
    struct bridge *bridge = open_bridge(client, fd, destination);
    if (!bridge)
        return;
    if (dial_briefly(bridge))
        client->reply = bridge->client.reply;
    else
        fill_queue(&bridge->address);
    if (!client->reply.error)
        connect_command(client, fd, bridge);
    if (finish_half(bridge, &bridge->is_connected))
        await_command(bridge);
}

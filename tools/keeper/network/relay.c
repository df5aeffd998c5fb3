#include "tools/keeper/network/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/arena.h"
#include "policy/base/sys.h"
#include "tools/keeper/loop.h"

enum {
    CHUNK = 256 << 10
};

/* One direction. Its bytes wait in a pipe, so the kernel moves them without a copy. */
struct flow {
    int from, to;
    uint64_t allowance;
    int pipe[2];
    size_t waiting;
    bool has_ended, has_failed;
    struct event *event;
};

struct relay {
    struct flow flows[2];
};

/* Moves what can be moved now. */
static void advance(struct flow *flow)
{
    if (!flow->waiting && flow->allowance && !flow->has_ended) {
        ssize_t got = splice(flow->from, NULL, flow->pipe[1], NULL,
                             flow->allowance < CHUNK ? flow->allowance : CHUNK, SPLICE_F_NONBLOCK);
        flow->has_failed = got < 0 && errno != EAGAIN;
        flow->has_ended = got == 0 || flow->has_failed;
        flow->waiting = got > 0 ? (size_t)got : 0;
        flow->allowance -= flow->waiting;
        if (got == 0)
            shutdown(flow->to, SHUT_WR);
        /* Larger pipes count against the user's quota, so only a busy flow gets one. */
        if (got >= CHUNK / 8 && fcntl(flow->pipe[1], F_GETPIPE_SZ) < CHUNK)
            fcntl(flow->pipe[1], F_SETPIPE_SZ, CHUNK);
    }
    ssize_t sent = flow->waiting ? splice(flow->pipe[0], NULL, flow->to, NULL, flow->waiting,
                                          SPLICE_F_NONBLOCK)
                                 : 0;
    flow->waiting -= sent > 0 ? (size_t)sent : 0;
    /* The other direction may still hold what the receiver said before it closed. */
    if (sent < 0 && errno != EAGAIN) {
        flow->waiting = 0;
        flow->has_ended = true;
    }
}

static void prepare(int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    /* The sender has already chosen when to send. Probes find a peer that has gone in silence. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
}

static void end_relay(struct relay *relay, bool has_failed)
{
    for (size_t i = 0; i < COUNT_OF(relay->flows); i++)
        if (relay->flows[i].event)
            event_free(relay->flows[i].event);
    for (size_t i = 0; i < COUNT_OF(relay->flows); i++) {
        const struct flow *flow = &relay->flows[i];
        if (has_failed)
            setsockopt(flow->to, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                       sizeof(struct linger));
        sys_close(flow->to);
        sys_close(flow->pipe[0]);
        sys_close(flow->pipe[1]);
    }
    free(relay);
    loop_release(HOLD_BRIEFLY);
}

static void on_ready(int fd, short what, void *context);

/* Returns false if the flow has nothing more to wait for. */
static bool go_on(struct relay *relay, struct flow *flow)
{
    if (event_pending(flow->event, EV_READ | EV_WRITE, NULL))
        return true;
    advance(flow);
    if (flow->waiting)
        event_assign(flow->event, loop_base(), flow->to, EV_WRITE, on_ready, relay);
    else if (!flow->has_ended && flow->allowance)
        event_assign(flow->event, loop_base(), flow->from, EV_READ, on_ready, relay);
    else
        return false;
    flow->has_failed |= event_add(flow->event, NULL) != 0;
    return true;
}

static void on_ready(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct relay *relay = context;
    bool goes_on = false, has_failed = false;
    for (size_t i = 0; i < COUNT_OF(relay->flows); i++) {
        goes_on |= go_on(relay, &relay->flows[i]);
        has_failed |= relay->flows[i].has_failed;
    }
    if (has_failed || !goes_on)
        end_relay(relay, has_failed);
}

static bool open_flow(struct flow *flow, int from, int to, uint64_t allowance)
{
    *flow = (struct flow){.from = from, .to = to, .allowance = allowance, .pipe = {-1, -1}};
    flow->event = event_new(loop_base(), NO_DESCRIPTOR, 0, on_ready, NULL);
    prepare(from);
    return from >= 0 && flow->event && pipe2(flow->pipe, O_CLOEXEC) == 0;
}

void relay_start(int inner, int outer, uint64_t most_sent)
{
    struct relay *relay = malloc(sizeof *relay);
    if (!relay)
        return;
    loop_hold(HOLD_BRIEFLY);
    inner = fcntl(inner, F_DUPFD_CLOEXEC, 0);
    outer = fcntl(outer, F_DUPFD_CLOEXEC, 0);
    bool is_open = open_flow(&relay->flows[0], inner, outer, most_sent);
    is_open &= open_flow(&relay->flows[1], outer, inner, UINT64_MAX);
    if (!is_open || !loop_wait(NO_DESCRIPTOR, 0, on_ready, relay))
        end_relay(relay, true);
}

#include "tools/keeper/network/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/sys.h"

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

static struct pollfd awaited(const struct flow *flow)
{
    return flow->waiting                         ? (struct pollfd){flow->to, POLLOUT}
           : flow->has_ended || !flow->allowance ? (struct pollfd){-1}
                                                 : (struct pollfd){flow->from, POLLIN};
}

static void prepare(int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    /* The sender has already chosen when to send. Probes find a peer that has gone in silence. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
}

void relay(int inner, int outer, uint64_t most_sent)
{
    struct flow flows[] = {{inner, outer, most_sent, {-1, -1}},
                           {outer, inner, UINT64_MAX, {-1, -1}}};
    bool has_failed = pipe2(flows[0].pipe, O_CLOEXEC) != 0 || pipe2(flows[1].pipe, O_CLOEXEC) != 0;
    prepare(inner);
    prepare(outer);
    while (!has_failed) {
        struct pollfd events[] = {awaited(&flows[0]), awaited(&flows[1])};
        if (events[0].fd < 0 && events[1].fd < 0)
            break;
        poll(events, 2, -1);
        for (size_t i = 0; i < 2; i++)
            if (events[i].revents)
                advance(&flows[i]);
        has_failed = flows[0].has_failed || flows[1].has_failed;
    }
    for (size_t i = 0; i < 2; i++) {
        if (has_failed)
            setsockopt(flows[i].to, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
        sys_close(flows[i].pipe[0]);
        sys_close(flows[i].pipe[1]);
    }
}

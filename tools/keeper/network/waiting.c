#include "tools/keeper/network/waiting.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "policy/base/sys.h"
#include "tools/keeper/deadline.h"
#include "tools/keeper/loop.h"
#include "tools/keeper/network/sockets.h"
#include "tools/keeper/task.h"

enum {
    LOOK_MICROSECONDS = 20000,
    RESTART_IF_ASKED = 512, /* the kernel's ERESTARTSYS, only for a thread with a signal to take */
    STATUS_ROOM = 16 << 10
};

struct wait {
    struct trapped call;
    int fd;
    bool has_deadline;
    struct timespec deadline;
    bool saw_signal;
};

static atomic_int waits;

static uint64_t status_field(const char *status, const char *name, int base)
{
    const char *line = strstr(status, name);
    return line ? strtoull(line + strlen(name), NULL, base) : 0;
}

int waiting_interruption(const struct trapped *call, bool can_restart)
{
    char status[STATUS_ROOM] = "";
    int file = task_open(call->tid, "status", O_RDONLY);
    sys_read_all(file, status, sizeof status - 1);
    sys_close(file);
    uint64_t blocked = status_field(status, "\nSigBlk:", 16);
    bool has_own = status_field(status, "\nSigPnd:", 16) & ~blocked;
    bool has_shared = status_field(status, "\nShdPnd:", 16) & ~blocked;
    if (!has_own && !has_shared)
        return 0;
    bool is_its_turn = has_own || status_field(status, "\nThreads:", 10) == 1;
    return is_its_turn && can_restart ? RESTART_IF_ASKED : EINTR;
}

/* Returns what connect is to say, or EALREADY to wait on. */
static int outcome_of(struct wait *wait)
{
    int error = socket_result(wait->fd);
    if (error != EALREADY)
        return error;
    if (!trap_is_waiting(&wait->call))
        return ESRCH;
    if (wait->has_deadline && deadline_has_passed(wait->deadline))
        return EINPROGRESS;
    int interruption = waiting_interruption(&wait->call, !wait->has_deadline);
    bool saw_it_before = wait->saw_signal;
    wait->saw_signal = interruption;
    if (interruption == RESTART_IF_ASKED)
        return interruption;
    /* A signal that is another thread's has gone by the next look, unless that waits here too. */
    if (!interruption || !saw_it_before)
        return EALREADY;
    return waits == 1 && !wait->has_deadline ? RESTART_IF_ASKED : EINTR;
}

static void look(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct wait *wait = context;
    int error = outcome_of(wait);
    if (error == EALREADY && event_base_once(loop_base(), wait->fd, EV_WRITE, look, wait,
                                             &(struct timeval){.tv_usec = LOOK_MICROSECONDS}) == 0)
        return;
    sys_close(wait->fd);
    trap_answer(&wait->call, error);
    free(wait);
    waits--;
}

void waiting_for_connection(const struct trapped *call, int fd)
{
    struct timeval limit = {0};
    getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){sizeof limit});
    long microseconds = limit.tv_sec * 1000000 + limit.tv_usec;
    struct wait *wait = malloc(sizeof *wait);
    if (!wait) {
        sys_close(fd);
        trap_answer(call, ENOBUFS);
        return;
    }
    *wait = (struct wait){.call = *call,
                          .fd = fd,
                          .has_deadline = microseconds > 0,
                          .deadline = deadline_in_microseconds(microseconds)};
    waits++;
    look(fd, 0, wait);
}

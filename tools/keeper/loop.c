#include "tools/keeper/loop.h"

#include <event2/thread.h>
#include <stdatomic.h>

enum {
    BRIEF_MILLISECONDS = 5000,
    SENDING_MILLISECONDS = 600000
};

static struct {
    struct event_base *base;
    struct event *wake_up;
    atomic_int held[HOLD_KINDS];
    atomic_bool is_finished;
    bool has_given_up[HOLD_KINDS];
} loop;

static void do_nothing(int fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

bool loop_prepare(void)
{
    struct event_config *config = evthread_use_pthreads() == 0 ? event_config_new() : NULL;
    if (!config)
        return false;
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV | EVENT_BASE_FLAG_PRECISE_TIMER);
    loop.base = event_base_new_with_config(config);
    event_config_free(config);
    loop.wake_up = loop.base ? event_new(loop.base, NO_DESCRIPTOR, 0, do_nothing, NULL) : NULL;
    return loop.wake_up;
}

struct event_base *loop_base(void)
{
    return loop.base;
}

bool loop_wait(int fd, int64_t milliseconds, event_callback_fn callback, void *context)
{
    struct timeval time = {.tv_sec = milliseconds / 1000, .tv_usec = milliseconds % 1000 * 1000};
    short what = fd == NO_DESCRIPTOR ? EV_TIMEOUT : EV_READ;
    return event_base_once(loop.base, fd, what, callback, context,
                           milliseconds == NO_DEADLINE ? NULL : &time) == 0;
}

struct event *loop_watch(int fd, event_callback_fn callback)
{
    struct event *event = event_new(loop.base, fd, EV_READ | EV_PERSIST, callback, NULL);
    return event && event_add(event, NULL) == 0 ? event : NULL;
}

void loop_hold(enum hold kind)
{
    loop.held[kind]++;
}

void loop_release(enum hold kind)
{
    if (--loop.held[kind] == 0 && loop.is_finished)
        event_active(loop.wake_up, 0, 0);
}

void loop_finish(void)
{
    loop.is_finished = true;
    event_active(loop.wake_up, 0, 0);
}

static void give_up(int fd, short what, void *has_given_up)
{
    (void)fd, (void)what;
    *(bool *)has_given_up = true;
}

void loop_run(enum hold kind)
{
    if (kind != HOLD_UNTIL_DONE)
        loop_wait(NO_DESCRIPTOR, kind == HOLD_BRIEFLY ? BRIEF_MILLISECONDS : SENDING_MILLISECONDS,
                  give_up, &loop.has_given_up[kind]);
    while (!loop.is_finished || (loop.held[kind] && !loop.has_given_up[kind]))
        event_base_loop(loop.base, EVLOOP_ONCE | EVLOOP_NO_EXIT_ON_EMPTY);
}

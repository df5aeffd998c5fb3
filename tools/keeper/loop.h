/* The keeper's one event loop. All but loop_prepare and loop_run may be called from any thread.
 * A callback must not block, so whatever does goes to pool.h. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    NO_DESCRIPTOR = -1,
    NO_DEADLINE = -1
};

bool loop_prepare(void);
struct event_base *loop_base(void);

/* Calls back once, when `fd` can be read or the time has passed. False if memory has run out. */
bool loop_wait(int fd, int64_t milliseconds, event_callback_fn callback, void *context);

/* Calls back whenever `fd` can be read. NULL if memory has run out. */
struct event *loop_watch(int fd, event_callback_fn callback);

/* Work that has to outlast the session's last process. */
enum hold {
    HOLD_UNTIL_DONE, /* a record or a checkpoint, however long it takes */
    HOLD_BRIEFLY,    /* a connection that is being set up, or tidying */
    HOLD_UNTIL_SENT, /* what a command sent to a relay before it ended */
    HOLD_KINDS
};

void loop_hold(enum hold kind);
void loop_release(enum hold kind);

/* Says that the session's last process has gone. */
void loop_finish(void);

/* Returns after loop_finish, once no work of that kind is held. It gives up on HOLD_BRIEFLY after a
 * few seconds, and on HOLD_UNTIL_SENT after ten minutes. */
void loop_run(enum hold kind);

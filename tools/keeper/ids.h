/* Reaching a process of another user. Without CAP_SYS_PTRACE, as in a container, even root may read
 * only a process that has its ids. So one thread takes them on as its real and file ids for a
 * moment, and keeps its effective ids and capabilities. A thread that it starts would inherit them.
 *
 * The process must also be dumpable, which a change of ids undoes until dumpable.h has mended it.
 * Its threads and vfork children share that state, so changes and loans take turns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct loan {
    uint32_t uid, gid; /* to go back to */
    bool took_turn;
};

bool ids_may_trace_anything(void);

/* Whether this process needs other users' ids, and can have them. If not, the rest does nothing. */
bool ids_need_borrowing(void);

/* Loans nest. */
struct loan ids_borrow(int tid);
void ids_return(struct loan loan);
void ids_return_all(void);

/* As ids_borrow, for a thread that is about to change its ids. */
void ids_borrow_alone(int tid);

enum {
    MOST_GROUPS = 256
};

struct guise {
    bool is_worn;
    uint32_t uid, gid, groups[MOST_GROUPS]; /* to go back to */
    size_t group_count;
};

/* For a call that root makes in another user's name. The calling thread has that thread's effective
 * ids and groups, and so none of root's rights, until ids_act_as_before. */
struct guise ids_act_as(int tid);
void ids_act_as_before(const struct guise *guise);

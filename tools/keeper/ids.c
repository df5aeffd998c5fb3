#include "tools/keeper/ids.h"

#include <ctype.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "policy/base/sys.h"
#include "shim/confine/capabilities.h"
#include "tools/keeper/deadline.h"

/* Each goes ahead after this long. A loan may last until a person answers a question. */
enum {
    CHANGE_PATIENCE_MILLISECONDS = 200,
    LOAN_PATIENCE_MILLISECONDS = 2000
};

enum turn {
    TURN_NONE,
    TURN_SHARED,
    TURN_ALONE
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static unsigned loans, changes;
static _Thread_local enum turn own_turn;

static bool has_capability(int number)
{
    struct capabilities held;
    return SYS(capget, CAPABILITY_HEADER, &held) == 0 && (held.half[0].effective >> number & 1);
}

bool ids_may_trace_anything(void)
{
    return has_capability(CAP_SYS_PTRACE);
}

bool ids_need_borrowing(void)
{
    static _Atomic signed char known;
    if (!known) {
        bool can_borrow = has_capability(CAP_SETUID) || has_capability(CAP_SETGID);
        known = can_borrow && !ids_may_trace_anything() ? 1 : -1;
    }
    return known > 0;
}

static void take_turn(enum turn turn)
{
    pthread_mutex_lock(&lock);
    struct timespec deadline = deadline_in(LOAN_PATIENCE_MILLISECONDS);
    while (changes && deadline_wait(&turn_ended, &lock, deadline))
        continue;
    loans += turn == TURN_SHARED;
    changes += turn == TURN_ALONE;
    deadline = deadline_in(CHANGE_PATIENCE_MILLISECONDS);
    while (turn == TURN_ALONE && loans && deadline_wait(&turn_ended, &lock, deadline))
        continue;
    pthread_mutex_unlock(&lock);
    own_turn = turn;
}

static void end_turn(void)
{
    pthread_mutex_lock(&lock);
    loans -= own_turn == TURN_SHARED;
    changes -= own_turn == TURN_ALONE;
    pthread_cond_broadcast(&turn_ended);
    pthread_mutex_unlock(&lock);
    own_turn = TURN_NONE;
}

/* libc's calls would change every thread. A new file id costs the thread some capabilities and its
 * signal for a parent's death, so both are put back. */
static void wear(uint32_t uid, uint32_t gid)
{
    if (uid == SYS(getuid) && gid == SYS(getgid))
        return;
    struct capabilities held = {0};
    int death_signal = 0;
    SYS(capget, CAPABILITY_HEADER, &held);
    SYS(prctl, PR_GET_PDEATHSIG, &death_signal);
    SYS(setresgid, gid, -1, -1);
    SYS(setresuid, uid, -1, -1);
    SYS(setfsgid, gid);
    SYS(setfsuid, uid);
    SYS(capset, CAPABILITY_HEADER, &held);
    SYS(prctl, PR_SET_PDEATHSIG, death_signal);
}

static struct loan borrow(int tid, enum turn turn)
{
    if (!ids_need_borrowing())
        return (struct loan){0};
    struct loan loan = {.uid = (uint32_t)SYS(getuid),
                        .gid = (uint32_t)SYS(getgid),
                        .took_turn = own_turn == TURN_NONE};
    if (loan.took_turn)
        take_turn(turn);
    char folder[32];
    struct statx owner;
    snprintf(folder, sizeof folder, "/proc/%d", tid);
    if (sys_stat(AT_FDCWD, folder, 0, &owner) == 0)
        wear(owner.stx_uid, owner.stx_gid);
    return loan;
}

struct loan ids_borrow(int tid)
{
    return borrow(tid, TURN_SHARED);
}

void ids_borrow_alone(int tid)
{
    borrow(tid, TURN_ALONE);
}

void ids_return(struct loan loan)
{
    if (ids_need_borrowing())
        wear(loan.uid, loan.gid);
    if (loan.took_turn)
        end_turn();
}

void ids_return_all(void)
{
    if (own_turn != TURN_NONE)
        ids_return((struct loan){
            .uid = (uint32_t)SYS(geteuid), .gid = (uint32_t)SYS(getegid), .took_turn = true});
}

/* The numbers on a line of a status. Returns how many there are. */
static size_t read_ids(const char *status, const char *label, uint32_t *ids, size_t room)
{
    char *at = strstr(status, label);
    size_t count = 0;
    for (at = at ? at + strlen(label) : ""; count < room && isdigit(at[strspn(at, " \t")]);)
        ids[count++] = (uint32_t)strtoul(at, &at, 10);
    return count;
}

struct guise ids_act_as(int tid)
{
    struct guise guise = {.uid = (uint32_t)SYS(geteuid), .gid = (uint32_t)SYS(getegid)};
    if (guise.uid != 0)
        return guise;
    char path[32], status[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    int file = sys_open(path, O_RDONLY, 0);
    sys_read_all(file, status, sizeof status - 1);
    sys_close(file);
    uint32_t uids[2] = {0}, gids[2] = {0}, groups[MOST_GROUPS]; /* real, then effective */
    read_ids(status, "\nUid:", uids, 2);
    read_ids(status, "\nGid:", gids, 2);
    guise.is_worn = uids[1] != 0;
    if (!guise.is_worn)
        return guise;
    long count = SYS(getgroups, MOST_GROUPS, guise.groups);
    guise.group_count = count < 0 ? 0 : (size_t)count;
    SYS(setgroups, read_ids(status, "\nGroups:", groups, MOST_GROUPS), groups);
    SYS(setresgid, -1, gids[1], -1);
    SYS(setresuid, -1, uids[1], -1);
    return guise;
}

void ids_act_as_before(const struct guise *guise)
{
    if (!guise->is_worn)
        return;
    SYS(setresuid, -1, guise->uid, -1);
    SYS(setresgid, -1, guise->gid, -1);
    SYS(setgroups, guise->group_count, guise->groups);
}

#include "tools/keeper/tracee.h"

#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "tools/keeper/reaper.h"

enum {
    RESTART_CALL = 513, /* the kernel's ERESTARTNOINTR */
    CALL_STOP = SIGTRAP | 0x80,
    CLAIM_PAUSE_MICROSECONDS = 200
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tracee *claimed;

/* A thread whose exec failed can make the next before its worker has stopped it. It cannot stop
 * while it waits for an answer, so it is told to stop first and then make the call again. */
bool tracee_claim(struct tracee *tracee)
{
    tracee->pid = tracee->call.tid;
    for (;;) {
        pthread_mutex_lock(&lock);
        struct tracee *rival = claimed;
        while (rival && rival->call.tid != tracee->call.tid)
            rival = rival->next;
        if (!rival) {
            tracee->next = claimed;
            claimed = tracee;
        } else if (rival->interrupted) {
            trap_answer(&tracee->call, RESTART_CALL);
        } else {
            rival->is_wanted = true;
        }
        pthread_mutex_unlock(&lock);
        if (!rival || !trap_is_waiting(&tracee->call))
            return !rival;
        usleep(CLAIM_PAUSE_MICROSECONDS);
    }
}

/* Returns the status of the next stop, or 0 if it has ended. A worker has no other child. */
static int await(struct tracee *tracee)
{
    int status = 0;
    long pid;
    while ((pid = SYS(wait4, -1, &status, __WALL | __WNOTHREAD)) == -EINTR)
        continue;
    if (pid > 0 && WIFSTOPPED(status)) {
        tracee->pid = (int)pid;
        bool for_signal = !(status >> 16) && WSTOPSIG(status) != CALL_STOP;
        tracee->signal = for_signal ? WSTOPSIG(status) : 0;
        return status;
    }
    tracee->phase = TRACEE_GONE;
    reaper_note_end((int)pid, status);
    return 0;
}

bool tracee_was_killed(const struct tracee *tracee)
{
    unsigned long message;
    return tracee->phase == TRACEE_GONE ||
           (tracee->phase == TRACEE_LOADED &&
            SYS(ptrace, PTRACE_GETEVENTMSG, tracee->pid, 0, &message) == -ESRCH);
}

void tracee_kill(struct tracee *tracee)
{
    if (tracee->phase == TRACEE_GONE)
        return;
    kill(tracee->pid, SIGKILL);
    while (tracee->phase != TRACEE_WAITING && await(tracee))
        continue;
}

void tracee_release(struct tracee *tracee)
{
    bool stopped = tracee->phase == TRACEE_LOADED || tracee->phase == TRACEE_STOPPED;
    if (tracee->phase == TRACEE_SEIZED ||
        (stopped && tracee->registers_changed && !registers_write(tracee->pid, &tracee->registers)))
        tracee_kill(tracee);
    pthread_mutex_lock(&lock);
    bool dying = stopped && SYS(ptrace, PTRACE_DETACH, tracee->pid, 0, tracee->signal) != 0;
    struct tracee **link = &claimed;
    while (*link != tracee)
        link = &(*link)->next;
    *link = tracee->next;
    pthread_mutex_unlock(&lock);
    /* Its parent hears of its end only after we have. */
    if (dying)
        await(tracee);
}

bool tracee_seize(struct tracee *tracee)
{
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    if (SYS(ptrace, PTRACE_SEIZE, tracee->pid, 0, options) != 0)
        return false;
    tracee->phase = TRACEE_SEIZED;
    return true;
}

static void await_outcome(struct tracee *tracee)
{
    int status = await(tracee);
    if (status)
        tracee->phase = status >> 16 == PTRACE_EVENT_EXEC ? TRACEE_LOADED : TRACEE_STOPPED;
}

/* The interrupt is for an exec that fails. Sent before the answer, it would abort the call. */
void tracee_run_exec(struct tracee *tracee)
{
    pthread_mutex_lock(&lock);
    trap_let_through(&tracee->call);
    SYS(ptrace, PTRACE_INTERRUPT, tracee->pid);
    tracee->interrupted = true;
    pthread_mutex_unlock(&lock);
    await_outcome(tracee);
}

/* Here it must stop right after the call, so the interrupt comes first and the result is mended. */
bool tracee_fail_exec(struct tracee *tracee, int error)
{
    bool in_call = trap_is_waiting(&tracee->call);
    SYS(ptrace, PTRACE_INTERRUPT, tracee->pid);
    trap_answer(&tracee->call, error);
    await_outcome(tracee);
    if (!in_call || tracee->phase != TRACEE_STOPPED ||
        !registers_read(tracee->pid, &tracee->registers))
        return false;
    registers_set_return(&tracee->registers, tracee->call.next_instruction, -error);
    tracee->registers_changed = true;
    return true;
}

bool tracee_step(struct tracee *tracee)
{
    int status;
    do {
        if (tracee->phase == TRACEE_GONE)
            return false;
        /* The kernel keeps a blocked signal pending, and a stop until we detach or it is ended. */
        SYS(ptrace, PTRACE_SYSCALL, tracee->pid, 0, tracee->signal);
        status = await(tracee);
    } while (WSTOPSIG(status) != CALL_STOP);
    return true;
}

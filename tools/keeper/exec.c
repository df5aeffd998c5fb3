#include "tools/keeper/exec.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/text.h"
#include "policy/judge/rules.h"
#include "shim/guard/repeat.h"
#include "shim/session/snapshot.h"
#include "tools/keeper/confine_tracee.h"
#include "tools/keeper/loaded.h"
#include "tools/keeper/refusal.h"
#include "tools/keeper/registry.h"
#include "tools/keeper/request.h"

enum {
    FIRST_PAUSE_MICROSECONDS = 50,
    PAUSES = 200 /* each longer than the last: a second in all */
};

struct supervised_exec {
    struct supervision *supervision;
    struct tracee *tracee;
    struct arena *arena;
    struct request request;
    struct digest caller_image, image;
    struct guard guard;
    struct admission *admission;
    char **envp;      /* what the program must get */
    bool is_prepared; /* it will, and the library has confined it */
    bool has_started;
    int ruleset;
};

/* How many execs under another tracer have been let through, and are not in the registry yet. */
static atomic_int unregistered;

/* Only the shell and the approver know this secret, so it is safe to take from a variable. */
static uint64_t quoted_approval(const struct supervised_exec *exec)
{
    const char *value = environment_value(exec->request.attempt.envp, PROCESS_VARIABLE);
    struct process_state claimed;
    return value && process_decode(exec->arena, value, &claimed) ? claimed.approval : 0;
}

static bool find_caller(struct supervised_exec *exec)
{
    struct attempt *attempt = &exec->request.attempt;
    if (!task_image(exec->arena, exec->tracee->pid, &exec->caller_image))
        return false;
    attempt->is_first = exec->supervision->first == (int)attempt->pid;
    for (unsigned pause = 1; !attempt->is_first && pause <= PAUSES; pause++) {
        bool may_yet_appear = unregistered;
        if (registry_find(exec->arena, &exec->caller_image, (int)attempt->pid,
                          &exec->guard.process) ||
            !may_yet_appear)
            break;
        usleep(pause * FIRST_PAUSE_MICROSECONDS);
    }
    uint64_t approval = quoted_approval(exec);
    exec->guard.process.approval = approval ? approval : exec->guard.process.approval;
    return true;
}

static void remember(struct supervised_exec *exec)
{
    registry_add(exec->arena, &exec->image, &exec->admission->child);
    exec->has_started = true;
    if (exec->request.attempt.is_first)
        exec->supervision->first = 0;
}

static void plan_environment(struct supervised_exec *exec)
{
    struct process_state seen = exec->admission->child;
    char *const *given = exec->request.attempt.envp;
    seen.stamp.pid = (uint32_t)exec->request.task.own_pid;
    exec->envp =
        guard_environment(exec->arena, &exec->guard, exec->admission->library, &seen, given);
    exec->is_prepared = exec->request.by_library && vectors_equal(exec->envp, given);
}

static bool needs_confining(const struct supervised_exec *exec)
{
    return exec->admission->confines && !exec->is_prepared;
}

static bool has_variable_right(const struct supervised_exec *exec, const char *name)
{
    const char *given = environment_value(exec->request.attempt.envp, name);
    const char *wanted = environment_value(exec->envp, name);
    return given && wanted && equal(given, wanted);
}

/* A thread has one tracer, so under a debugger the program can be neither read back nor mended. */
static void refuse_if_untraceable(struct supervised_exec *exec)
{
    const struct admission *admission = exec->admission;
    bool library_loads = !admission->unguarded && has_variable_right(exec, "LD_PRELOAD") &&
                         has_variable_right(exec, SESSION_VARIABLE);
    bool needs_hooks = !admission->unguarded && (admission->child.lineage.flags & LINEAGE_SHELL);
    if (policy_setting(&exec->guard.policy, SETTING_DENY_UNGUARDED) ||
        (!library_loads && (needs_hooks || needs_confining(exec))))
        decision_raise(admission->decision, VERDICT_DENY, REASON_CONFINEMENT, NULL,
                       "a debugger or tracer keeps the supervisor out of it");
}

static void refuse_what_cannot_be_watched(struct supervised_exec *exec)
{
    struct decision *decision = exec->admission->decision;
    /* The kernel hides such a program's memory as well. */
    if (decision->started.kind == EXECUTABLE_UNREADABLE)
        decision_raise(decision, VERDICT_DENY, REASON_CONFINEMENT, NULL,
                       "the supervisor cannot read an execute-only program");
    if (exec->request.attempt.is_traced)
        refuse_if_untraceable(exec);
}

/* Returns whether the program is to be stopped, which in audit mode it is not. */
static bool revoke_verdict(struct supervised_exec *exec, enum reason reason, const char *detail)
{
    if (tracee_was_killed(exec->tracee))
        return true;
    guard_revoke(exec->arena, &exec->guard, &exec->request.attempt, exec->admission, reason,
                 detail);
    return guard_enforces(&exec->guard);
}

static void refuse(struct supervised_exec *exec, const char *line, bool exits)
{
    refuse_exec(exec->tracee, exec->request.task.pid, line, exits);
}

/* Returns whether the program may run. */
static bool finish_loading(struct supervised_exec *exec)
{
    struct tracee *tracee = exec->tracee;
    struct admission *admission = exec->admission;
    struct loaded loaded;
    if (!loaded_read(tracee, &loaded))
        return !revoke_verdict(exec, REASON_INTERNAL, "the supervisor cannot read the program");
    exec->image = loaded.image;
    if (!loaded_is(tracee, &loaded, &exec->request.attempt, admission->decision)) {
        exec->request.attempt.argv = loaded.argv;
        admission->decision->path = loaded.exec_path;
        return !revoke_verdict(exec, REASON_CHANGED, NULL);
    }
    if (!vectors_equal(exec->envp, loaded.envp)) {
        snapshot_restore(exec->arena, exec->guard.snapshot, exec->guard.policy.own);
        if (!loaded_set_environment(tracee, &loaded, exec->envp))
            return !revoke_verdict(exec, REASON_INTERNAL, "its environment cannot be restored");
    }
    const char *failure = !needs_confining(exec) ? NULL
                          : loaded.gained_privilege && admission->confinement.privileges
                              ? "it is setuid"
                              : confine_tracee(tracee, &admission->confinement, exec->ruleset);
    return !failure || !revoke_verdict(exec, REASON_CONFINEMENT, failure);
}

static void run_watched(struct supervised_exec *exec)
{
    struct tracee *tracee = exec->tracee;
    const char *failure =
        needs_confining(exec)
            ? confine_tracee_prepare(tracee, &exec->admission->confinement, &exec->ruleset)
            : NULL;
    if (!failure && !tracee_seize(tracee))
        failure = "the supervisor cannot trace it";
    if (failure && !trap_is_waiting(&tracee->call))
        return;
    if (failure && revoke_verdict(exec, REASON_CONFINEMENT, failure))
        refuse(exec, exec->admission->refusal, false);
    else if (failure)
        trap_let_through(&tracee->call);
    else
        tracee_run_exec(tracee);
    if (failure || tracee->phase != TRACEE_LOADED)
        return;
    if (finish_loading(exec))
        remember(exec);
    else
        refuse_loaded(tracee, exec->request.task.pid, exec->admission->refusal);
}

static bool has_new_program(struct supervised_exec *exec)
{
    size_t size = 0;
    int pid = exec->request.task.pid;
    /* The kernel shows the arguments only once the auxiliary vector is whole. */
    if (task_image(exec->arena, pid, &exec->image) &&
        memcmp(&exec->image, &exec->caller_image, sizeof exec->image) != 0)
        process_file(exec->arena, (uint32_t)pid, "cmdline", &size);
    return size && task_image(exec->arena, pid, &exec->image);
}

static bool may_be_in_exec(const struct supervised_exec *exec)
{
    size_t size;
    const char *call =
        process_file(exec->arena, (uint32_t)exec->request.task.pid, "syscall", &size);
    return !exec->tracee->is_wanted && size &&
           (starts_with(call, "running") || exec->request.task.pid != exec->tracee->pid ||
            strtol(call, NULL, 10) == exec->tracee->call.number);
}

/* The program may run before it is seen, and may rewrite its arguments, so only the file counts. */
static void run_unwatched(struct supervised_exec *exec)
{
    int pid = exec->request.task.pid;
    bool started = false, waiting = true;
    unregistered++;
    trap_let_through(&exec->tracee->call);
    for (unsigned pause = 1; !started && waiting && pause <= PAUSES; pause++) {
        usleep(pause * FIRST_PAUSE_MICROSECONDS);
        waiting = may_be_in_exec(exec);
        started = has_new_program(exec);
    }
    bool changed = started && !loaded_file_is(exec->arena, pid, exec->admission->decision) &&
                   has_new_program(exec);
    if (changed && revoke_verdict(exec, REASON_CHANGED, NULL))
        refuse_loaded(exec->tracee, pid, exec->admission->refusal);
    else if (started)
        remember(exec);
    unregistered--;
}

static void refuse_unreadable(struct supervised_exec *exec)
{
    exec->admission = ARENA_NEW(exec->arena, struct admission, 1);
    exec->admission->decision = ARENA_NEW(exec->arena, struct decision, 1);
    if (revoke_verdict(exec, REASON_INTERNAL,
                       "the supervisor needs CAP_SYS_PTRACE to read this process"))
        refuse(exec, exec->admission->refusal, false);
    else
        trap_let_through(&exec->tracee->call);
}

/* With `remembering`, the exec is the one to compare the process's next with. */
static bool repeats_refusal(const struct supervised_exec *exec, bool remembering)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct refusal_trace recent[64];
    struct refusal_trace now = refusal_trace_of(&exec->request.attempt, exec->admission->decision);
    struct refusal_trace *last = &recent[now.pid % COUNT_OF(recent)];
    pthread_mutex_lock(&lock);
    bool repeats = refusal_repeats(last, now);
    if (remembering)
        *last = now;
    pthread_mutex_unlock(&lock);
    return repeats;
}

static void settle(struct supervised_exec *exec)
{
    const struct attempt *attempt = &exec->request.attempt;
    struct admission *admission = exec->admission;
    bool enforces = guard_enforces(&exec->guard);
    plan_environment(exec);
    if (enforces)
        refuse_what_cannot_be_watched(exec);
    if (enforces && admission->decision->verdict != VERDICT_ALLOW && repeats_refusal(exec, false)) {
        refuse(exec, NULL, false);
        return;
    }
    guard_settle(exec->arena, &exec->guard, attempt, admission);
    if (admission->refusal) {
        repeats_refusal(exec, true);
        refuse(exec, admission->refusal,
               admission->is_shell_string || guard_refuses_shell_string(admission));
        return;
    }
    const char *failure =
        exec->is_prepared ? NULL : guard_limit_time(exec->arena, &exec->guard, attempt, admission);
    if (failure && revoke_verdict(exec, REASON_CONFINEMENT, failure))
        refuse(exec, admission->refusal, false);
    else if (attempt->is_traced)
        run_unwatched(exec);
    else
        run_watched(exec);
    if (!exec->has_started)
        watchdog_cancel(&admission->watchdog);
}

void supervise_exec(struct supervision *supervision, struct tracee *tracee)
{
    struct supervised_exec exec = {supervision, tracee, tracee->arena,
                                   .guard = *supervision->guard};
    int error = request_read_exec(exec.arena, &tracee->call, exec.guard.session.id, &exec.request);
    if (!error && !find_caller(&exec))
        error = EPERM;
    bool unreadable = error == EPERM;
    if (!error) {
        exec.admission = guard_consider(exec.arena, &exec.guard, &exec.request.attempt);
        error = exec.admission->decision->error;
    }
    if (!trap_is_waiting(&tracee->call))
        return;
    if (unreadable)
        refuse_unreadable(&exec);
    else if (error)
        trap_answer(&tracee->call, error);
    else
        settle(&exec);
}

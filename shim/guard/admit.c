/* From an attempt to start a program to its refusal, or to the state and confinement it runs with.
 */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/stack.h"
#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/call.h"
#include "policy/judge/explain.h"
#include "policy/judge/rules.h"
#include "policy/shell/invocation.h"
#include "shim/approval/ask.h"
#include "shim/approval/saved.h"
#include "shim/guard/guard.h"

static void choose_library(const struct judge *judge, struct admission *admission)
{
    struct arena *arena = judge->arena;
    struct decision *decision = admission->decision;
    admission->library =
        guard_library_for(arena, judge->session, &decision->loaded, &admission->unguarded);
    if (admission->unguarded)
        decision->child.flags &= ~(unsigned)LINEAGE_TRANSPARENT;
    if (admission->unguarded && decision->loaded.kind != EXECUTABLE_OTHER &&
        !(judge->session->flags & SESSION_SUPERVISED) &&
        policy_setting(&judge->policy, SETTING_DENY_UNGUARDED) &&
        decision_raise(decision, VERDICT_DENY, REASON_NOT_ALLOWED, NULL, decision->path))
        decision->advice = arena_format(
            arena,
            "The guard cannot enter it (%s), and the policy says unguarded deny. Ask the user.",
            admission->unguarded);
    /* The loader would only warn, and run the program unguarded. */
    long missing = admission->unguarded
                       ? 0
                       : SYS(faccessat, AT_FDCWD,
                             path_locate(arena, &judge->viewpoint, admission->library), R_OK);
    if (missing && (decision->child.grants.flags & GRANT_UNCONFINED)) {
        admission->library = NULL;
        admission->unguarded = "the library is out of reach";
    } else if (missing)
        decision_raise(
            decision, VERDICT_DENY, REASON_INTERNAL, NULL,
            arena_format(arena, "%s: %s", admission->library, sys_error_text((int)-missing)));
}

static struct exec_words words_of(const struct attempt *attempt)
{
    return (struct exec_words){attempt->path, attempt->argv, attempt->envp};
}

/* Returns NULL, or why the command cannot have its sandbox. */
static const char *plan_sandbox(const struct judge *judge, const struct guard *guard,
                                const struct attempt *attempt, struct admission *admission)
{
    struct arena *arena = judge->arena;
    struct sandbox_exec *exec = ARENA_NEW(arena, struct sandbox_exec, 1);
    exec->state = guard->process;
    exec->state.stamp.pid = attempt->pid;
    const char *why_not =
        isolation_wrap(judge, admission->decision, words_of(attempt), guard->snapshot, exec);
    if (why_not)
        return why_not;
    exec->library = guard_library_for(arena, judge->session, &exec->file, &why_not);
    if (why_not || exec->file.kind != EXECUTABLE_DYNAMIC)
        return arena_format(arena, "the guard cannot enter %s: %s", exec->words.path,
                            why_not ?: "a script");
    if (!attempt->viewpoint.pid || attempt->is_wrapped) {
        exec->words.envp =
            guard_environment(arena, guard, exec->library, &exec->state, exec->words.envp);
        admission->sandbox = exec;
        return NULL;
    }
    /* The supervisor cannot change an exec, so the program loads as one yet to be judged. */
    if (admission->unguarded || attempt->is_traced ||
        !isolation_can_wait_for_load(judge, admission->decision, attempt->envp, admission->library))
        return "beneath a static program, only an installed one can be isolated; start it through "
               "a shell";
    admission->child = guard->process;
    admission->child.stamp = (struct stamp){attempt->pid, STAMP_OF_NO_PROGRAM};
    return NULL;
}

static void isolate(const struct judge *judge, const struct guard *guard,
                    const struct attempt *attempt, struct admission *admission)
{
    struct decision *decision = admission->decision;
    if (!decision->isolate || decision->verdict == VERDICT_DENY ||
        guard->process.restriction.isolated || (guard->session.flags & SESSION_ISOLATED))
        return;
    const char *obstacle = plan_sandbox(judge, guard, attempt, admission);
    admission->is_settled_inside = !obstacle;
    if (obstacle)
        decision_raise(decision, VERDICT_DENY, REASON_CONFINEMENT, NULL, obstacle);
}

/* For the supervisor: admits an exec of bubblewrap that is exactly what the command in it needs. */
static struct admission *admit_sandbox(struct arena *arena, const struct guard *guard,
                                       const struct attempt *attempt)
{
    if (!attempt->viewpoint.pid || attempt->is_wrapped || !vector_length(attempt->argv) ||
        !equal(attempt->argv[0], "bwrap"))
        return NULL;
    struct exec_words words = isolation_unwrap(arena, words_of(attempt));
    struct attempt command = *attempt;
    command.path = words.path;
    command.exec_path = NULL;
    command.argv = words.argv;
    command.envp = words.envp;
    command.is_wrapped = true;
    const struct sandbox_exec *exec =
        words.path ? guard_consider(arena, guard, &command)->sandbox : NULL;
    if (!exec || !isolation_is_same_exec(exec->words, words_of(attempt)))
        return NULL;
    struct admission *admission = ARENA_NEW(arena, struct admission, 1);
    admission->decision = ARENA_NEW(arena, struct decision, 1);
    admission->decision->path = exec->file.place.path;
    admission->decision->loaded = admission->decision->started = exec->file;
    admission->decision->child = exec->state.lineage;
    admission->child = exec->state;
    admission->library = exec->library;
    admission->is_settled_inside = true;
    return admission;
}

struct admission *guard_consider(struct arena *arena, const struct guard *guard,
                                 const struct attempt *attempt)
{
    struct admission *admission = ARENA_NEW(arena, struct admission, 1);
    if (guard->error) {
        admission->decision = decision_refusing(arena, REASON_POLICY, guard->error);
        return admission;
    }
    struct admission *sandbox = admit_sandbox(arena, guard, attempt);
    if (sandbox)
        return sandbox;
    struct judge judge = guard_judge(arena, guard, attempt);
    struct command command = command_from_argv(arena, attempt->path, attempt->argv, attempt->envp);
    struct decision *decision =
        attempt->is_first ? judge_first_process(&judge, &command) : judge_command(&judge, &command);
    admission->decision = decision;
    if (decision->error)
        return admission;
    guard_refuse_substituted(&judge, attempt->argv, decision);
    if (decision->verdict == VERDICT_ASK) {
        judge.saved = saved_rules(arena, &guard->session);
        apply_approved_rules(&judge, decision);
    }
    if (attempt->is_running)
        admission->library =
            guard_library_for(arena, &guard->session, &decision->loaded, &(const char *){NULL});
    else
        choose_library(&judge, admission);
    admission->child = guard->process;
    admission->child.lineage = decision->child;
    admission->child.stamp = (struct stamp){
        attempt->pid, decision->through_loader && !admission->unguarded
                          ? 0
                          : stamp_program(attempt->exec_path ? attempt->exec_path : attempt->path)};
    if (guard_enforces(guard))
        isolate(&judge, guard, attempt, admission);
    if (guard_enforces(guard) && !admission->is_settled_inside)
        guard_plan(&judge, admission);
    return admission;
}

static int record(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                  const struct admission *admission)
{
    struct record entry = guard_record_of(arena, guard, attempt, admission->decision);
    const struct restriction *in_force = &admission->child.restriction;
    bool agent = admission->child.lineage.role != ROLE_COMMAND;
    if (agent && attempt->is_first && entry.verdict == VERDICT_ALLOW)
        entry.type = RECORD_START;
    if (entry.verdict == VERDICT_ALLOW || !guard_enforces(guard)) {
        if (guard_reports_to_supervisor(guard))
            return 0;
        entry.flags |= (attempt->is_traced ? RECORD_UNVERIFIED : 0) | (agent ? RECORD_AGENT : 0) |
                       (admission->unguarded ? RECORD_UNGUARDED : 0) |
                       (in_force->flags && !in_force->gaps ? RECORD_CONFINED : 0) |
                       (admission->grant_void ? RECORD_GRANT_VOID : 0);
        entry.detail = entry.detail ?: admission->unguarded ?: confine_gaps_text(in_force->gaps);
    }
    return guard_append(arena, guard, &entry);
}

static void refuse(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                   struct admission *admission)
{
    static char *const no_words[] = {NULL};
    char *const *argv = attempt->argv ? attempt->argv : no_words;
    const char *command = admission->decision->model.text;
    admission->refusal =
        explain_refusal(arena, &guard->session, admission->decision,
                        command ? (char *[]){*argv, "-c", (char *)command, NULL} : argv);
}

struct shell_start {
    struct arena *arena;
    struct guard shell;
    struct attempt attempt;
    const char *refusal;
};

static void review_start(void *context)
{
    struct shell_start *start = context;
    struct review review;
    start->refusal = guard_review_shell(start->arena, &start->shell, &start->attempt, &review);
}

/* Nothing will be loaded into this shell to judge its text. */
static void review_for_shell(struct arena *arena, const struct guard *guard,
                             const struct attempt *attempt, struct admission *admission)
{
    struct shell_start *start = ARENA_NEW(arena, struct shell_start, 1);
    start->arena = arena;
    start->shell = *guard;
    start->shell.process = admission->child;
    start->attempt = *attempt;
    start->attempt.path = admission->decision->path;
    if (!stack_run(review_start, start))
        start->refusal = guard_refuse(arena, guard, attempt,
                                      decision_refusing(arena, REASON_INTERNAL, "out of memory"));
    admission->refusal = start->refusal;
    admission->is_shell_string = admission->refusal;
}

void guard_settle(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                  struct admission *admission)
{
    struct decision *decision = admission->decision;
    if (admission->is_settled_inside)
        return;
    if (decision->verdict == VERDICT_ASK && guard_enforces(guard))
        ask_about_exec(arena, guard, attempt, decision);
    int failure = record(arena, guard, attempt, admission);
    if (!guard_enforces(guard))
        return;
    if (failure && decision->verdict == VERDICT_ALLOW &&
        policy_setting(&guard->policy, SETTING_LOG_REQUIRED))
        decision_raise(decision, VERDICT_DENY, REASON_LOG_REQUIRED, NULL,
                       arena_format(arena, "%s: %s",
                                    guard->session.ring ? guard->session.ring : "no path",
                                    sys_error_text(-failure)));
    if (decision->verdict != VERDICT_ALLOW)
        refuse(arena, guard, attempt, admission);
    else if (admission->unguarded && (decision->child.flags & LINEAGE_SHELL) &&
             !decision->is_script)
        review_for_shell(arena, guard, attempt, admission);
}

bool guard_refuses_shell_string(const struct admission *admission)
{
    const struct decision *decision = admission->decision;
    unsigned plain_shell = LINEAGE_SHELL | LINEAGE_TRANSPARENT;
    return decision->reason == REASON_DENIED && decision->rule &&
           (decision->child.flags & plain_shell) == plain_shell && !decision->is_script &&
           !decision->through_loader &&
           (statement_clause(decision->rule, CLAUSE_MATCHING) ||
            decision->rule->kind != STATEMENT_DENY) &&
           shell_invocation(decision->call->words, decision->call->count).string;
}

void guard_revoke(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                  struct admission *admission, enum reason reason, const char *detail)
{
    decision_raise(admission->decision, VERDICT_DENY, reason, NULL, detail);
    record(arena, guard, attempt, admission);
    refuse(arena, guard, attempt, admission);
}

static const char *exec_sandbox(struct arena *arena, const struct exec_words *exec)
{
    long error = SYS(execve, exec->path, exec->argv, exec->envp);
    return arena_format(arena, "%s: %s", exec->path, sys_error_text((int)-error));
}

void guard_confine(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                   struct admission *admission)
{
    const char *failure = admission->sandbox ? exec_sandbox(arena, &admission->sandbox->words)
                                             : guard_limit_time(arena, guard, attempt, admission);
    if (!failure && admission->confines)
        failure = confine_apply(arena, &admission->confinement);
    if (!failure)
        return;
    watchdog_cancel(&admission->watchdog);
    guard_revoke(arena, guard, attempt, admission, REASON_CONFINEMENT, failure);
}

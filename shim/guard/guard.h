/* Carrying a decision out: the steps that exec hooks, the check at load and the launcher share. */
#ifndef SHIM_GUARD_GUARD_H
#define SHIM_GUARD_GUARD_H

#include "policy/review/review.h"
#include "policy/shell/invocation.h"
#include "shim/confine/confine.h"
#include "shim/isolation/clause.h"
#include "shim/ring/record.h"
#include "shim/session/session.h"
#include "shim/session/state.h"
#include "shim/timer/watchdog.h"

enum {
    EXIT_REFUSED = 126
};

/* All that a guarded process knows. */
struct guard {
    const char *error; /* why nothing can be allowed; then only `session.ring` may be set */
    const char *session_variable, *snapshot;
    struct session session;
    struct policy policy;
    struct process_state process;
    bool keeps_log; /* this is the supervisor, or the launcher beside it */
};

/* One program about to start, or one thing that a shell is about to do. */
struct attempt {
    const char *via;
    const char *path;      /* what is judged */
    const char *exec_path; /* what the kernel is given, if that is spelt otherwise */
    char *const *argv, *const *envp;
    struct model_command model; /* if this is a shell that is running a call */
    struct viewpoint viewpoint;
    uint32_t pid, ppid, uid;
    bool is_wrapped; /* it was taken out of a sandbox_exec */
    bool is_running; /* the library is judging the program it has just been loaded into */
    bool is_first;   /* nothing guarded started it */
    bool is_traced;  /* by a debugger, so the supervisor cannot read the program back */
};

struct admission {
    struct decision *decision;
    const char *refusal;  /* the line to show, once settled; NULL if the program may run */
    bool is_shell_string; /* the refusal is that of a shell's text, so exit 126 is due */

    struct process_state child;
    const char *library;   /* for the child's ABI; NULL if there is none */
    const char *unguarded; /* why the library will not be in the child, or NULL */
    struct confinement confinement;
    bool confines, grant_void;
    uint32_t time_limit; /* seconds, if it needs a timer of its own */
    struct watchdog watchdog;
    const struct sandbox_exec *sandbox; /* what to exec in its place, or NULL */
    bool is_settled_inside; /* its sandbox: nothing is recorded, asked or confined yet */
};

/* open.c: starts a session and its ring. Returns the session's variable, or NULL with `*error`.
 * `*warning` says what the kernel lacks, or is NULL. */
struct beginning {
    const char *session_variable, *error, *warning;
    struct session_start start;
};
struct beginning guard_begin(struct arena *arena, const struct session_request *request);

/* open.c: the kernel's, or less if the policy says so. */
unsigned guard_landlock_abi(const struct policy *policy);
bool guard_confines_files(const struct policy *policy);

/* open.c: from "NAME=value" strings, which must outlive it. Without a process variable, the
 * process is one that nothing is known of. */
struct guard *guard_open(struct arena *arena, const char *session_variable,
                         const char *process_variable);

/* open.c: an attempt by this process, in its working directory. */
struct attempt attempt_here(struct arena *arena, const char *via);
/* open.c: makes `path` mean what it does to execveat. Returns an errno. */
int attempt_name_file(struct arena *arena, struct attempt *attempt, int folder, int flags);
struct judge guard_judge(struct arena *arena, const struct guard *guard,
                         const struct attempt *attempt);
bool guard_enforces(const struct guard *guard);

/* admit.c: judges, with no effect. If `decision->error` is set there is nothing to settle. */
struct admission *guard_consider(struct arena *arena, const struct guard *guard,
                                 const struct attempt *attempt);

/* admit.c: waits for a person if the policy says to, records the decision and sets `refusal`. */
void guard_settle(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                  struct admission *admission);

/* admit.c: turns a settled admission into a refusal, and records that too. */
void guard_revoke(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                  struct admission *admission, enum reason reason, const char *detail);

/* admit.c: whether a shell is refused for its string, and not for being what it is. Agents lose
 * the message when the exec of their shell fails, so exit 126 is due. */
bool guard_refuses_shell_string(const struct admission *admission);

/* admit.c: confines the calling thread as settled, or execs its sandbox and does not
 * return. Failure is a refusal. */
void guard_confine(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                   struct admission *admission);

/* plan.c: fills in `confinement` and the child's `restriction`. */
void guard_plan(const struct judge *judge, struct admission *admission);

/* deadline.c: starts the admitted command's timer, if it has one. Returns NULL or the cause. */
const char *guard_limit_time(struct arena *arena, const struct guard *guard,
                             const struct attempt *attempt, struct admission *admission);

/* deadline.c: starts a watchdog that reports with `command`, whose detail names the limit. */
int guard_start_timer(struct arena *arena, const struct guard *guard, const struct record *command,
                      struct watchdog *watchdog);

/* shell_text.c: judges the string or script that a shell is started with. `guard->process` is the
 * shell's, and `attempt->argv` what it receives. Returns the refusal, or NULL. */
const char *guard_review_shell(struct arena *arena, const struct guard *guard,
                               const struct attempt *attempt, struct review *review);

/* shell_text.c: what a shell's argv asks of it. */
struct shell_invocation guard_shell_invocation(const struct judge *judge, char *const *argv);

/* shell_text.c: reads a script for its process substitutions. Anything else is left to run time. */
struct review guard_review_script(const struct judge *judge, const struct shell_word *script,
                                  char *const *envp);

/* pipes.c: marks the pipe of a refused process substitution, so that nothing takes it for empty. */
void guard_spoil_pipe(int fd);
bool guard_pipe_is_spoilt(const struct judge *judge, const char *path);
/* pipes.c: refuses a command that a shell hands a process substitution which is not granted. */
void guard_refuse_substituted(const struct judge *judge, char *const *argv,
                              struct decision *decision);

/* environment.c: the library for a program, or NULL with the reason in `*why_not`. */
const char *guard_library_for(struct arena *arena, const struct session *session,
                              const struct executable *program, const char **why_not);

/* environment.c: `envp` with the library and the state put back. */
char **guard_environment(struct arena *arena, const struct guard *guard, const char *library,
                         const struct process_state *state, char *const *envp);

/* environment.c: adds an exec_note to the result of guard_environment, and returns that. */
char **guard_sign(const struct guard *guard, char **envp, const char *via);

/* report.c: whether records go to the supervisor, which makes its own of the execs that happen. */
bool guard_reports_to_supervisor(const struct guard *guard);
struct record guard_record_of(struct arena *arena, const struct guard *guard,
                              const struct attempt *attempt, const struct decision *decision);
int guard_append(struct arena *arena, const struct guard *guard, const struct record *record);
/* Records a refusal of what a shell does itself. Returns its line, or NULL in audit mode. */
const char *guard_refuse(struct arena *arena, const struct guard *guard,
                         const struct attempt *attempt, const struct decision *decision);
/* Writes a line to a descriptor without risking SIGPIPE. */
void guard_tell(struct arena *arena, int fd, const char *line);

#endif

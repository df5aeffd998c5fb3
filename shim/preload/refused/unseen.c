#include "shim/preload/refused/unseen.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/plan/blame.h"
#include "shim/confine/trail.h"
#include "shim/guard/report.h"
#include "shim/preload/current.h"
#include "shim/preload/refused/refused.h"

#define BIT(signal) (UINT64_C(1) << ((signal)-1))

enum {
    NOTE_COUNT = 64, /* a child whose pid falls on a note in use takes it over */
    BEING_WRITTEN = -1
};

struct note {
    bool for_any_stream; /* else only for a parent with the same standard error as the child */
    struct identity stream;
    char line[1400];
};

/* Every wait reads `children`, so they lie together on one page. */
static struct {
    _Atomic int children[NOTE_COUNT];
    struct note notes[NOTE_COUNT];
} * _Atomic shared;

void unseen_prepare(void)
{
    if (shared)
        return;
    long memory = SYS(mmap, NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory > 0)
        shared = (void *)memory;
}

static bool is_stderr(const struct identity *file)
{
    struct identity own;
    return identify(STDERR_FILENO, "", AT_EMPTY_PATH, &own) == 0 && is_same_file(&own, file);
}

static bool is_silenced(void)
{
    struct identity null;
    return identify(AT_FDCWD, "/dev/null", 0, &null) == 0 && is_stderr(&null);
}

void unseen_starting(struct arena *arena, const struct guard *guard, const struct attempt *attempt,
                     const struct plan *plan)
{
    if (!executable_bypasses_libc(&plan->decision->loaded) || !guard_enforces(guard))
        return;
    struct judge judge = guard_judge(arena, guard_current(arena, guard), attempt);
    const char *line = judge.in_place ? NULL : blame_unseen(&judge, plan, attempt->argv);
    if (!line || is_silenced())
        return;
    unseen_prepare();
    size_t slot = attempt->pid % NOTE_COUNT;
    if (!shared || atomic_exchange(&shared->children[slot], BEING_WRITTEN) == BEING_WRITTEN)
        return;
    struct note *note = &shared->notes[slot];
    /* The model reads what a shell prints, but a program may run a command only to try it. */
    note->for_any_stream = judge.caller->flags & LINEAGE_SHELL;
    identify(STDERR_FILENO, "", AT_EMPTY_PATH, &note->stream);
    size_t length = strnlen(line, sizeof note->line - 1);
    memcpy(note->line, line, length);
    note->line[length] = '\0';
    shared->children[slot] = (int)attempt->pid;
}

static struct note *take_note(int child)
{
    size_t slot = (size_t)child % NOTE_COUNT;
    return shared && atomic_compare_exchange_strong(&shared->children[slot], &child, 0)
               ? &shared->notes[slot]
               : NULL;
}

void unseen_not_started(void)
{
    if (shared)
        take_note((int)SYS(getpid));
}

void unseen_ended(int child, int status)
{
    struct note *note = WIFEXITED(status) || WIFSIGNALED(status) ? take_note(child) : NULL;
    if (note && WIFEXITED(status) && WEXITSTATUS(status) &&
        (note->for_any_stream || is_stderr(&note->stream)))
        refused_print(note->line);
}

/* Whether the shell replaces itself only to save a fork, which nothing can rely on. */
static bool is_shortcut(const struct judge *judge)
{
    if (!judge->in_place || !(judge->caller->flags & LINEAGE_SHELL))
        return false;
    bool has_string = false;
    for (char **word = initial_argv(); *word; word++) {
        if (strstr(*word, "exec ") || strstr(*word, "exec\t"))
            return false;
        has_string |= **word == '-' && (*word)[1] != '-' && strchr(*word, 'c');
    }
    return has_string;
}

static bool will_have_note(const struct judge *judge, const struct attempt *attempt)
{
    struct executable file = executable_inspect(judge->arena, &judge->viewpoint, attempt->path);
    if (!executable_bypasses_libc(&file))
        return false;
    struct command command =
        command_from_argv(judge->arena, attempt->path, attempt->argv, attempt->envp);
    const struct plan *plan =
        plan_make(judge, &command, judge_command(judge, &command), PROGRAM_TO_START);
    return !plan->decision->error && plan->decision->verdict != VERDICT_DENY &&
           !plan->needs_sandbox && blame_unseen(judge, plan, attempt->argv) && !is_silenced();
}

static void restore_default(int signal, unsigned long *earlier)
{
    SYS(rt_sigaction, signal, (const unsigned long[4]){0}, earlier, sizeof(uint64_t));
}

static void kill_self(int signal)
{
    long self = SYS(getpid);
    SYS(kill, self, signal);
}

/* Passes on the signals that were meant for the command, and ends as it did. */
__attribute__((noreturn)) static void wait_for_command(int child, uint64_t awaited)
{
    int status = 0;
    while (SYS(wait4, child, &status, WNOHANG, NULL) == 0) {
        siginfo_t signal;
        long number = SYS(rt_sigtimedwait, &awaited, &signal, NULL, sizeof awaited);
        /* What a terminal sends has reached the whole group. */
        if (number > 0 && number != SIGCHLD && signal.si_code <= 0 && signal.si_pid != child)
            SYS(kill, child, number);
    }
    unseen_ended(child, status);
    if (WIFSIGNALED(status)) {
        SYS(prctl, PR_SET_DUMPABLE, 0);
        restore_default(WTERMSIG(status), NULL);
        kill_self(WTERMSIG(status));
        SYS(rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){BIT(WTERMSIG(status))}, NULL, sizeof awaited);
    }
    for (;;)
        SYS(exit_group, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

bool unseen_keep_shell(struct arena *arena, const struct guard *guard,
                       const struct attempt *attempt)
{
    struct judge judge = guard_judge(arena, guard, attempt);
    if (guard->error || !shared || !is_shortcut(&judge) || !will_have_note(&judge, attempt))
        return false;
    uint64_t awaited = ~(BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU) | BIT(SIGCONT)), mask = 0;
    unsigned long on_child[4] = {0};
    SYS(rt_sigprocmask, SIG_BLOCK, &awaited, &mask, sizeof mask);
    restore_default(SIGCHLD, on_child);
    long child = SYS(clone, SIGCHLD);
    if (child > 0)
        wait_for_command((int)child, awaited);
    if (child == 0) {
        SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
        if (SYS(getppid) != attempt->pid)
            kill_self(SIGKILL);
    }
    SYS(rt_sigaction, SIGCHLD, on_child, NULL, sizeof mask);
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return child == 0;
}

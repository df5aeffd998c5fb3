/* system. libc's own would start its shell with whatever `environ` has become. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "shim/preload/current.h"
#include "shim/preload/hooks/shell_command.h"
#include "shim/preload/runtime/symbols.h"

static const int interrupts[] = {SIGINT, SIGQUIT};

/* While any thread waits in system, the process ignores the keyboard's signals. This is shared
 * without a lock: whoever finds a real disposition saves it, and the last to leave restores it. */
static struct {
    _Atomic int waiting;
    struct kernel_sigaction saved[COUNT_OF(interrupts)];
} shared;

/* Tells our SIG_IGN from the program's own. The mask means nothing for an ignored signal. */
enum {
    OURS = 0x5a
};

/* glibc reports a failed exec as the shell's exit with 127. From 2.29 to 2.42 it does the same when
 * there was no process to try it in. */
static int status_of_failure(bool made_child)
{
    unsigned minor = glibc_minor();
    return IS_GLIBC && (made_child || (minor >= 29 && minor <= 42)) ? 127 << 8 : -1;
}

static void ignore_interrupts(void)
{
    static const struct kernel_sigaction ignore = {.handler = SIG_IGN, .mask = OURS};
    shared.waiting++;
    for (size_t i = 0; i < COUNT_OF(interrupts); i++) {
        struct kernel_sigaction before = {0};
        SYS(rt_sigaction, interrupts[i], &ignore, &before, sizeof before.mask);
        if (before.handler != SIG_IGN || before.mask != ignore.mask)
            shared.saved[i] = before;
    }
}

static void restore_interrupts(void)
{
    if (--shared.waiting > 0)
        return;
    for (size_t i = 0; i < COUNT_OF(interrupts); i++)
        SYS(rt_sigaction, interrupts[i], &shared.saved[i], NULL, sizeof shared.saved[i].mask);
}

static int prepare_child(void *unused)
{
    static const struct kernel_sigaction by_default = {.handler = SIG_DFL};
    (void)unused;
    for (size_t i = 0; i < COUNT_OF(interrupts); i++)
        if (shared.saved[i].handler != SIG_IGN)
            SYS(rt_sigaction, interrupts[i], &by_default, NULL, sizeof by_default.mask);
    return 0;
}

static void end_shell(void *pid)
{
    SYS(kill, *(int *)pid, SIGKILL);
    wait_for_shell(*(int *)pid);
    restore_interrupts();
}

/* What pthread_cleanup_push comes down to. Before glibc 2.34 only threaded programs have it. */
void _pthread_cleanup_push(void *buffer, void (*routine)(void *), void *argument);
void _pthread_cleanup_pop(void *buffer, int runs);

/* As in libc, a thread can be cancelled while it waits, and takes the shell with it. */
static int wait_cancellably(int pid)
{
    __typeof__(&_pthread_cleanup_push) push = NEXT(_pthread_cleanup_push);
    __typeof__(&_pthread_cleanup_pop) pop = NEXT(_pthread_cleanup_pop);
    if (!push || !pop)
        return wait_for_shell(pid);
    __typeof__(&waitpid) wait = NEXT(waitpid);
    void *cleanup[4];
    int status = 0, saved_errno = errno, result;
    push(cleanup, end_shell, &pid);
    while ((result = wait(pid, &status, 0)) < 0 && errno == EINTR)
        errno = saved_errno;
    pop(cleanup, false);
    return result < 0 ? -1 : status;
}

EXPORT int system(const char *command)
{
    static const uint64_t child_ended = 1UL << (SIGCHLD - 1);
    if (!command)
        return SYS(faccessat, AT_FDCWD, SHELL_PATH, X_OK) == 0;
    uint64_t mask = 0;
    ignore_interrupts();
    SYS(rt_sigprocmask, SIG_BLOCK, &child_ended, &mask, sizeof mask);
    struct spawn_request request = {.exec.via = "system", .prepare = prepare_child, .mask = &mask};
    int pid = 0, error = spawn_shell(&request, command, &pid);
    int status = error ? status_of_failure(request.made_child) : wait_cancellably(pid);
    if (error)
        errno = error;
    restore_interrupts();
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return status;
}

/* changer STEP... [-- PATH ARG...]: takes the steps in order, and then starts the program. A number
 * is a loopback port to connect to. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    USER = 4243,
    ROUNDS = 40,
    THREADS = 4
};

static char **step, **command;
static pthread_t first_thread;

static void check(int holds, const char *what)
{
    if (holds)
        return;
    printf("%s failed: %s\n", what, strerror(errno));
    exit(99);
}

static int connects(int port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    return connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address) ==
           0;
}

static void serve_itself(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *place = (struct sockaddr *)&address;
    int server = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(server, place, sizeof address) == 0 && listen(server, 1) == 0, "listen");
    getsockname(server, place, &(socklen_t){sizeof address});
    check(connects(ntohs(address.sin_port)), "connect");
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static int start_as_user(void *unused)
{
    (void)unused;
    if (syscall(SYS_setgid, USER) == 0 && syscall(SYS_setuid, USER) == 0)
        syscall(SYS_execve, *command, command, environ);
    return 1;
}

/* As Go does it: each child shares its parent's memory while it changes its user. */
static void *start_many_as_user(void *unused)
{
    char stack[1 << 16] __attribute__((aligned(16)));
    for (int i = 0, status; i < ROUNDS; i++) {
        int child =
            clone(start_as_user, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
        check(waitpid(child, &status, 0) == child && status == 0, "child");
    }
    return unused;
}

static void in_threads(void *(*work)(void *), int waits)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; waits && i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static int start_by_fork(void)
{
    int child = fork();
    if (child == 0)
        _exit(execv(*command, command));
    return child;
}

static void attach_at_once(int request, int spawns)
{
    for (int i = 0, child, status; i < ROUNDS; i++) {
        if (spawns)
            check(posix_spawn(&child, *command, NULL, NULL, command, environ) == 0, "spawn");
        else
            child = start_by_fork();
        int attached = syscall(SYS_ptrace, request, child, 0, 0) == 0, error = errno;
        kill(child, SIGKILL);
        while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
            continue;
        errno = error;
        check(attached, "attach");
    }
    exit(0);
}

/* The child goes on after its exec has failed, with no call that the supervisor would see. */
static void attach_after_failure(void)
{
    int ends[2], child = pipe(ends) == 0 ? fork() : -1;
    if (child == 0 && execv(*command, command) && write(ends[1], "", 1) == 1)
        idle(NULL);
    int attached = read(ends[0], &(char){0}, 1) == 1 && ptrace(PTRACE_SEIZE, child, 0, 0) == 0;
    kill(child, SIGKILL);
    check(attached, "attach");
    exit(0);
}

/* The only reader of its standard error waits for the child. */
static void spawn_with_full_stderr(void)
{
    static char filling[4096];
    int ends[2], child;
    check(pipe2(ends, O_NONBLOCK) == 0, "pipe");
    while (write(ends[1], filling, sizeof filling) > 0)
        continue;
    fcntl(dup2(ends[1], STDERR_FILENO), F_SETFL, 0);
    errno = posix_spawn(&child, *command, NULL, NULL, command, environ);
    check(errno == 0, "spawn");
    exit(0);
}

static void *take_steps(void *is_heir);

static int is(const char *name)
{
    return strcmp(*step, name) == 0;
}

static void change_ids(void)
{
    if (is("user"))
        check(setgroups(0, NULL) == 0 && setgid(USER) == 0 && setuid(USER) == 0, *step);
    else if (is("real-and-effective"))
        check(setresgid(USER, USER, 0) == 0 && setresuid(USER, USER, 0) == 0, *step);
    else if (is("effective"))
        check(setegid(USER) == 0 && seteuid(USER) == 0, *step);
    else if (is("back"))
        check(seteuid(0) == 0 && setegid(0) == 0, *step);
}

static void take_step(void)
{
    change_ids();
    if (is("threads"))
        in_threads(idle, 0);
    else if (is("children"))
        in_threads(start_many_as_user, 1);
    else if (is("serve"))
        serve_itself();
    else if (is("seize") || is("attach") || is("fork-seize"))
        attach_at_once(is("attach") ? PTRACE_ATTACH : PTRACE_SEIZE, !is("fork-seize"));
    else if (is("seize-after-failure"))
        attach_after_failure();
    else if (is("full-stderr"))
        spawn_with_full_stderr();
    else if (is("by-descriptor"))
        check(fexecve(open(*command, O_RDONLY), command, environ) == 0, "exec");
    else if (**step >= '0' && **step <= '9')
        printf("connected %d\n", connects((int)strtol(*step, NULL, 10)));
    fflush(stdout);
}

static void *take_steps(void *is_heir)
{
    if (is_heir)
        pthread_join(first_thread, NULL);
    for (; *step && !is("--"); step++) {
        pthread_t heir;
        if (is("end-first-thread")) {
            step++;
            pthread_create(&heir, NULL, take_steps, &first_thread);
            pthread_exit(NULL);
        }
        take_step();
    }
    check(!*command || execv(*command, command) == 0, "exec");
    exit(0);
}

int main(int argc, char **argv)
{
    step = command = argv + 1;
    while (command < argv + argc && strcmp(*command++, "--") != 0)
        continue;
    first_thread = pthread_self();
    take_steps(NULL);
}

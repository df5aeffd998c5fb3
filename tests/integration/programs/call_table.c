/* Makes a table of calls, each in a process of its own, and prints all that the caller and the
 * program it starts can observe. The output must not depend on whether the library is loaded. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <wchar.h>

#include "routes.h"

enum {
    UNTOUCHED = 9999, /* an errno that no call sets */
    DESCRIPTORS_SHOWN = 64
};

static char *self, *probe[] = {"probe", "show", "two words", "", NULL}, shell_probe[4200];
static posix_spawn_file_actions_t actions;
static posix_spawnattr_t attributes;

static void show_signals(void)
{
    unsigned long mask = 0, pending = 0, action[4];
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    printf(" blocked=%lx pending=%lx", mask, pending);
    /* In a command, the library catches SIGXFSZ in order to explain the limit on a file's size. */
    for (int number = 1; number <= 64; number++)
        if (syscall(SYS_rt_sigaction, number, NULL, action, sizeof mask) == 0 && action[0] &&
            (number != SIGXFSZ || action[0] == 1))
            printf(" %d=%s", number, action[0] == 1 ? "ignored" : "caught");
}

static void show_state(void)
{
    char cwd[4096];
    struct rlimit limit;
    show_signals();
    for (int fd = 0; fd < DESCRIPTORS_SHOWN; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf(" fd%d=%d/%o", fd, fcntl(fd, F_GETFD), fcntl(fd, F_GETFL));
    getrlimit(RLIMIT_NOFILE, &limit);
    printf(" limit=%ld group=%d session=%d scheduler=%d cwd=%s\n", (long)limit.rlim_cur,
           getpgrp() == getpid(), getsid(0) == getpid(), sched_getscheduler(0),
           getcwd(cwd, sizeof cwd));
    fflush(stdout);
}

static int show_start(char **argv)
{
    printf("  started:");
    for (; *argv; argv++)
        printf(" [%s]", *argv);
    printf(" GIVEN=%s", getenv("GIVEN") ? getenv("GIVEN") : "");
    show_state();
    return 7;
}

static void handle(int number)
{
    (void)number;
}

static void set_scene(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, handle);
    signal(SIGUSR1, handle);
    dup2(STDIN_FILENO, 10);
    dup3(STDIN_FILENO, 11, O_CLOEXEC);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
}

/* A caller that is still here must not have been confined, and must have no child left over. */
static void show_result(long result, int error)
{
    int status = -1, fd = open("../home/.state", O_WRONLY | O_CREAT, 0600);
    close(fd);
    printf("  result=%ld errno=%d writes=%d zombie=%d", result, error, fd >= 0,
           waitpid(-1, &status, WNOHANG) > 0);
    show_state();
}

#define ROW(...)                                                                                   \
    do {                                                                                           \
        puts(#__VA_ARGS__);                                                                        \
        fflush(stdout);                                                                            \
        int row = fork();                                                                          \
        if (row == 0) {                                                                            \
            set_scene();                                                                           \
            errno = UNTOUCHED;                                                                     \
            long result = (__VA_ARGS__);                                                           \
            show_result(result, errno);                                                            \
            _exit(0);                                                                              \
        }                                                                                          \
        printf("  exit=%d\n", wait_for(row));                                                      \
    } while (0)

static char **long_argv(size_t count, size_t length)
{
    char **argv = calloc(count + 2, sizeof *argv), *word = calloc(length + 1, 1);
    argv[0] = "true";
    memset(word, 'x', length);
    while (count)
        argv[count--] = word;
    return argv;
}

static void use_up_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 256});
    while (open("/", O_PATH | O_CLOEXEC) >= 0)
        continue;
    errno = UNTOUCHED;
}

/* The limit does not bind root. */
static void use_up_processes(void)
{
    if (getuid() != 0)
        setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0});
    errno = UNTOUCHED;
}

/* These rows need calls that musl lacks. */
#ifdef __GLIBC__
static void exec_rows(void)
{
    char *given[] = {"GIVEN=yes", NULL}, *none[] = {NULL};
    ROW(execve(self, probe, given));
    ROW(execle(self, "probe", "show", NULL, given));
    ROW(execvpe(self, probe, given));
    ROW(syscall(SYS_execve, self, probe, NULL));
    ROW(syscall(SYS_execve, "/bin/true", NULL, NULL));
    ROW(execve("/bin/true", none, none));
    ROW(clearenv(), execlp("true", "true", NULL));
    ROW(setenv("PATH", "/absent:locked:plain::/bin", 1), execvp("script", probe));
    ROW(setenv("PATH", "locked:/absent", 1), execvp("script", probe));
    ROW(setenv("PATH", "", 1), execvp("script", probe));
    ROW(execvp("./plain", probe));
    ROW(execv("/bin/true", long_argv(20000, 8)));
    ROW(execv("/bin/true", long_argv(1, 120 << 10)));
    ROW(use_up_descriptors(), execv(self, probe));
    ROW(fexecve(open(self, O_RDONLY | O_CLOEXEC), probe, given));
    ROW(fexecve(open("script", O_RDONLY), probe, given));
    ROW(execveat(open(".", O_PATH), "script", probe, given, 0));
}

static void failing_exec_rows(void)
{
    ROW(execv("absent", probe));
    ROW(execvp("absent", probe));
    ROW(execv("", probe));
    ROW(execvp("", probe));
    ROW(execvp(long_argv(1, 300)[1], probe));
    ROW(execv(long_argv(1, 5000)[1], probe));
    ROW(execv("/", probe));
    ROW(execv("/dev/null", probe));
    ROW(execv("plain/beneath", probe));
    ROW(execv("locked/script", probe));
    ROW(execv("loop", probe));
    ROW(execv("plain", probe));
    ROW(execv("no-interpreter", probe));
    ROW(execv("own-interpreter", probe));
    ROW(execv("no-loader", probe));
    ROW(execv("/bin/true", long_argv(1, 128 << 10)));
    ROW(execv("/bin/true", long_argv(70, 100 << 10)));
    ROW(syscall(SYS_execve, NULL, probe, environ));
    ROW(fexecve(-1, probe, environ));
    ROW(fexecve(50, probe, environ));
    ROW(fexecve(open("script", O_RDONLY | O_CLOEXEC), probe, environ));
    ROW(execveat(50, "script", probe, environ, 0));
    ROW(execveat(AT_FDCWD, "", probe, environ, 0));
    ROW(execveat(AT_FDCWD, self, probe, environ, 1));
    ROW(execveat(AT_FDCWD, "link", probe, environ, AT_SYMLINK_NOFOLLOW));
    ROW(execveat(AT_FDCWD, self, probe, environ, 0x10000));
    ROW(syscall(SYS_close, 50));
}

/* libc's child shares errno with its parent, so what is left in it means nothing. */
static int spawn_with(__typeof__(&posix_spawn) spawn, const char *path, short flags)
{
    int pid = -1;
    posix_spawnattr_setflags(&attributes, flags);
    int error = spawn(&pid, path, &actions, &attributes, probe, environ);
    int outcome = error ? -error : wait_for(pid);
    errno = 0;
    return outcome;
}

#define SPAWN(flags) spawn_with(posix_spawn, self, flags)
#define ADD(action, ...) posix_spawn_file_actions_add##action(&actions, __VA_ARGS__)
#define SET(attribute, value) posix_spawnattr_set##attribute(&attributes, value)

static void spawn_rows(void)
{
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    ROW(SPAWN(0));
    ROW(SPAWN(POSIX_SPAWN_RESETIDS | POSIX_SPAWN_USEVFORK));
    ROW(SPAWN(POSIX_SPAWN_SETSID));
    ROW(SPAWN(POSIX_SPAWN_SETPGROUP));
    ROW(SPAWN(POSIX_SPAWN_SETSID | POSIX_SPAWN_SETPGROUP));
    ROW(SET(pgroup, 0x3ffffff), SPAWN(POSIX_SPAWN_SETPGROUP));
    ROW(SET(sigmask, &hangup), SPAWN(POSIX_SPAWN_SETSIGMASK));
    ROW(SET(sigdefault, &hangup), SPAWN(POSIX_SPAWN_SETSIGDEF));
    ROW(SET(sigdefault, &hangup), SET(sigmask, &hangup), SPAWN(0));
    ROW(SET(schedpolicy, SCHED_OTHER), SPAWN(POSIX_SPAWN_SETSCHEDULER));
    ROW(SET(schedparam, &(struct sched_param){50}), SPAWN(POSIX_SPAWN_SETSCHEDPARAM));
    ROW(ADD(close, 10), ADD(close, 50), SPAWN(0));
    ROW(ADD(dup2, 11, 11), ADD(dup2, 1, 20), SPAWN(0));
    ROW(ADD(dup2, 50, 20), SPAWN(0));
    ROW(ADD(open, 3, "made", O_WRONLY | O_CREAT | O_APPEND, 0600), SPAWN(0));
    ROW(ADD(open, 10, "plain", O_RDONLY | O_CLOEXEC, 0), SPAWN(0));
    ROW(ADD(open, 20, "absent", O_RDONLY, 0), SPAWN(0));
    ROW(ADD(chdir_np, "locked"), ADD(open, 20, "script", O_RDONLY, 0), SPAWN(0));
    ROW(ADD(chdir_np, "absent"), SPAWN(0));
    ROW(ADD(fchdir_np, open("/usr", O_PATH)), SPAWN(0));
    ROW(ADD(closefrom_np, 3), SPAWN(0));
    ROW(ADD(tcsetpgrp_np, 10), SPAWN(0));
    ROW(use_up_descriptors(), SPAWN(0));
    ROW(spawn_with(posix_spawn, "absent", 0));
    ROW(spawn_with(posix_spawn, "plain", 0));
    ROW(spawn_with(posix_spawnp, "./plain", 0));
    ROW(spawn_with(posix_spawnp, "true", 0));
    ROW(spawn_with(posix_spawnp, "absent", 0));
#ifdef __x86_64__
    ROW(spawn_with(old_posix_spawn, "plain", 0));
    ROW(spawn_with(old_posix_spawnp, "./plain", 0));
#endif
}
#endif

static int copy_out(FILE *stream, int (*finish)(FILE *))
{
    if (!stream)
        return -2;
    printf("  close-on-exec=%d wide=%d\n", fcntl(fileno(stream), F_GETFD), fwide(stream, 0));
    for (int byte; (byte = getc(stream)) != EOF;)
        putchar(byte);
    int result = finish(stream);
    /* musl's fclose does not wait, so the child may or may not have ended by now. */
    return finish == fclose && wait(NULL) > 0 ? -3 : result;
}

static int feed(FILE *stream, int (*finish)(FILE *))
{
    fputs("  fed\n", stream);
    return finish(stream);
}

static void *wait_in_system(void *unused)
{
    return system("echo >&9; exec sleep 20") ? NULL : unused;
}

static int cancel_system(void)
{
    int ends[2];
    pthread_t thread;
    void *result;
    if (pipe(ends) || dup2(ends[1], 9) < 0 || pthread_create(&thread, NULL, wait_in_system, NULL) ||
        read(ends[0], &(char){0}, 1) != 1 || pthread_cancel(thread) ||
        pthread_join(thread, &result))
        abort();
    return result == PTHREAD_CANCELED && waitpid(-1, NULL, WNOHANG) < 0;
}

static int expand(const char *text, int flags)
{
    wordexp_t words = {0};
    int result = wordexp(text, &words, flags);
    for (size_t i = 0; !result && i < words.we_wordc; i++)
        printf("  [%s]\n", words.we_wordv[i]);
    return result;
}

static void shell_rows(void)
{
    ROW(system(shell_probe));
    ROW(signal(SIGQUIT, SIG_IGN), system(shell_probe));
    ROW(system(NULL));
    ROW(system(""));
    ROW(system("absent 2>&1"));
    ROW(system("echo $0 $#; kill -TERM $$"));
    ROW(system("kill -INT $PPID; kill -QUIT $PPID; kill -USR1 $PPID; exit 3"));
    ROW(signal(SIGCHLD, SIG_IGN), system("exit 3"));
    ROW(system(long_argv(1, 128 << 10)[1]));
#ifdef __GLIBC__
    /* musl leaves the shell running and the signals ignored; the library does not. */
    ROW(cancel_system());
#endif
    ROW(copy_out(popen(shell_probe, "r"), pclose));
    ROW(copy_out(popen(shell_probe, "re"), pclose));
    ROW(copy_out(popen(shell_probe, "r"), fclose));
    ROW(popen("cat", "w"), copy_out(popen(shell_probe, "r"), pclose));
    ROW(close(0), copy_out(popen(shell_probe, "r"), pclose));
    ROW(close(0), feed(popen("cat", "w"), pclose));
    ROW(feed(popen("cat; exit 3", "w"), pclose));
    ROW(feed(popen("sleep 0.1; cat", "w"), fclose));
    ROW(signal(SIGCHLD, SIG_IGN), copy_out(popen("true", "r"), pclose));
    ROW(copy_out(popen("true", "rw"), pclose));
    ROW(copy_out(popen("true", "rb"), pclose));
    ROW(copy_out(popen("true", "r+"), pclose));
    ROW(copy_out(popen("true", "wb"), pclose));
    ROW(copy_out(popen("true", "er"), pclose));
    ROW(copy_out(popen("true", ""), pclose));
    ROW(use_up_processes(), copy_out(popen("true", "r"), pclose));
    ROW(use_up_processes(), system("true"));
    ROW(use_up_descriptors(), copy_out(popen("true", "r"), pclose));
    ROW(pclose(fopen("plain", "r")));
    ROW(expand("a $(echo b c) \"`echo d e`\" $((1 + 2))", 0));
    ROW(expand("$(true)", WRDE_NOCMD));
    ROW(expand("$(if)", 0));
}

int main(int count, char **argv)
{
    int first_errno = errno;
    if (count > 1)
        return first_errno ? first_errno : show_start(argv);
    self = argv[0];
    snprintf(shell_probe, sizeof shell_probe, "exec %s show", self);
    printf("errno=%d\n", first_errno);
#ifdef __GLIBC__
    exec_rows();
    failing_exec_rows();
    spawn_rows();
#endif
    shell_rows();
    return 0;
}

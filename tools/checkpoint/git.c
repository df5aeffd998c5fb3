#include "tools/checkpoint/git.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/base/vector.h"
#include "shim/guard/environment.h"

enum {
    CHILD_MEMORY = 64 << 10,
    EXIT_NOT_STARTED = 127
};

const char *git_program(const struct judge *judge)
{
    const char *folders = judge->session->trusted;
    for (const char *folder; (folder = list_next(judge->arena, &folders, '\n'));) {
        const char *path = path_real(judge->arena, path_join(judge->arena, folder, "git"));
        if (*folder && access(path, X_OK) == 0 && !commands_can_write(judge, path))
            return path;
    }
    return NULL;
}

struct launch {
    const char *program;
    char *const *argv, *const *envp;
    int streams[3];
};

static char **environment_for(const struct store *store, const char *objects)
{
    struct vector envp = {store->arena};
    /* zlib's buffers are freed after each file, and malloc would return them to the kernel. */
    VECTOR_ADD(&envp, "GIT_DIR=.", "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C",
               "MALLOC_TRIM_THRESHOLD_=33554432");
    /* Should a command ever write in the store, neither a hook nor a remote there runs anything. */
    VECTOR_ADD(&envp, "GIT_CONFIG_PARAMETERS='core.hooksPath=/dev/null' 'core.fsmonitor='",
               "GIT_ALLOW_PROTOCOL=");
    if (objects)
        vector_add(&envp, arena_format(store->arena, "GIT_OBJECT_DIRECTORY=%s", objects));
    for (char **each = environ; !store->guard->session_variable && *each; each++)
        if (starts_with(*each, SESSION_VARIABLE "=") || starts_with(*each, PROCESS_VARIABLE "="))
            vector_add(&envp, *each);
    return vector_end(&envp, NULL);
}

/* Runs after vfork. Under /etc/ld.so.preload the library enters git too, and has to leave the
 * keeper's alone. */
__attribute__((noreturn)) static void become_git(const struct store *store, struct launch launch)
{
    struct process_state state = {.stamp.pid = (uint32_t)SYS(getpid), .lineage.role = ROLE_HOOK};
    if (store->guard->session_variable)
        launch.envp =
            guard_environment(store->arena, store->guard, NULL, &state, launch.envp, NULL);
    long result = SYS(fchdir, store->folder);
    for (int fd = 0; fd < 3; fd++)
        launch.streams[fd] = (int)SYS(fcntl, launch.streams[fd], F_DUPFD, 3);
    for (int fd = 0; fd < 3 && result >= 0; fd++)
        result = SYS(dup3, launch.streams[fd], fd, 0);
    sys_close_between(3, UINT32_MAX);
    SYS(umask, 077);
    SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    SYS(rt_sigprocmask, SIG_SETMASK, &(uint64_t){0}, NULL, sizeof(uint64_t));
    if (result >= 0)
        SYS(execve, launch.program, launch.argv, launch.envp);
    for (;;)
        SYS(exit_group, EXIT_NOT_STARTED);
}

static int spawn(const struct store *store, struct launch launch)
{
    arena_reserve(store->arena, CHILD_MEMORY);
    int pid = vfork(); /* NOLINT: posix_spawn could not make git end with the keeper */
    if (pid == 0)
        become_git(store, launch); /* NOLINT */
    return pid;
}

/* git cannot be told to pass over a repository's own settings, so any others are taken away. */
static bool restore_settings(struct store *store)
{
    const char *path = path_join(store->arena, store->path, "config");
    size_t size = strlen(GIT_SETTINGS), found;
    const char *text = path_read_regular_file(store->arena, path, PATH_LIMIT, &found);
    if (unlinkat(store->folder, "commondir", 0) != 0 && errno != ENOENT && errno != EROFS)
        return store_fail_on(store, "remove commondir from", store->path);
    if (text && found == size && equal(text, GIT_SETTINGS))
        return true;
    char *draft = arena_format(store->arena, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool is_restored =
        fd >= 0 && sys_write_all(fd, GIT_SETTINGS, size) == 0 && rename(draft, path) == 0;
    if (!is_restored) {
        store_fail_on(store, "restore", path);
        unlink(draft);
    }
    sys_close(fd);
    return is_restored;
}

static bool start(struct store *store, char *const *argv, const char *objects)
{
    const struct guard *guard = store->guard;
    struct judge judge = {store->arena, guard->policy, &guard->session, &(struct lineage){0}};
    struct launch launch = {git_program(&judge), argv, environment_for(store, objects)};
    if (store->error || !launch.program)
        return store_fail(store, "git is not installed");
    if (!restore_settings(store))
        return false;
    int in[2] = {-1, -1}, out[2] = {-1, -1}, errors = memfd_create("errors", MFD_CLOEXEC);
    FILE *to = errors >= 0 && pipe2(in, O_CLOEXEC) == 0 ? fdopen(in[1], "w") : NULL;
    FILE *from = to && pipe2(out, O_CLOEXEC) == 0 ? fdopen(out[0], "r") : NULL;
    memcpy(launch.streams, (int[]){in[0], out[1], errors}, sizeof launch.streams);
    store->git.pid = from ? spawn(store, launch) : -1;
    store->git.errors = errors;
    store->git.in = to;
    store->git.out = from;
    int error = errno;
    sys_close(in[0]);
    sys_close(out[1]);
    sys_close(to ? -1 : in[1]);
    sys_close(from ? -1 : out[0]);
    if (store->git.pid > 0)
        return true;
    git_abandon(store);
    return store_fail(store, "cannot start git: %s", strerror(error));
}

bool git_start(struct store *store, char *const *argv)
{
    return start(store, argv, NULL);
}

/* Returns the status of waitpid. */
static int reap(struct store *store)
{
    int status = -1;
    if (store->git.in)
        fclose(store->git.in);
    if (store->git.out)
        fclose(store->git.out);
    while (store->git.pid > 0 && waitpid(store->git.pid, &status, 0) < 0 && errno == EINTR)
        continue;
    sys_close(store->git.errors);
    memset(&store->git, 0, sizeof store->git);
    return status;
}

void git_abandon(struct store *store)
{
    if (store->git.pid > 0)
        kill(store->git.pid, SIGKILL);
    if (store->git.pid)
        reap(store);
}

char *git_finish(struct store *store, size_t *size)
{
    if (store->error) {
        git_abandon(store);
        return NULL;
    }
    fclose(store->git.in);
    store->git.in = NULL;
    struct text output = {.arena = store->arena};
    char block[BUFSIZ], complaint[200] = "";
    for (size_t got; (got = fread(block, 1, sizeof block, store->git.out));)
        text_add_bytes(&output, block, got);
    *size = output.length;
    SYS(pread64, store->git.errors, complaint, sizeof complaint - 1, 0);
    complaint[strcspn(complaint, "\n")] = '\0';
    int status = reap(store);
    if (status)
        store_fail(store, "git failed: %s",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                   : *complaint        ? complaint
                                       : "it could not be started");
    return status ? NULL : text_string(&output);
}

char *git_output(struct store *store, char *const *argv, size_t *size)
{
    return git_start(store, argv) ? git_finish(store, size) : NULL;
}

bool git_holds(struct store *store, const char *objects, char *const *argv)
{
    struct store beside = *store;
    return start(&beside, argv, objects) && git_finish(&beside, &(size_t){0});
}

char *git_blob(struct store *store, const char *object, size_t *size)
{
    if (store->error || (!store->git.pid && !git_start(store, GIT_WORDS("cat-file", "--batch"))))
        return NULL;
    char line[128];
    fprintf(store->git.in, "%s\n", object);
    fflush(store->git.in);
    const char *type = fgets(line, sizeof line, store->git.out) ? strstr(line, " blob ") : NULL;
    *size = type ? strtoull(type + strlen(" blob "), NULL, 10) : 0;
    char *content = arena_alloc(store->arena, *size + 1);
    if (type && fread(content, 1, *size, store->git.out) == *size && fgetc(store->git.out) == '\n')
        return content;
    store_fail(store, "%s is damaged: git cannot read the object %s", store->path, object);
    return NULL;
}

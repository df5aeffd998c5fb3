#include "tests/unit/confine_harness.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/text.h"

enum {
    ORDINARY_USER = 54321
};

static char top[] = "/tmp/shimgate-confine-XXXXXX";
static const char *folder;
static bool ordinary;
static struct arena arena;

void scene_start(void)
{
    cr_assert(mkdtemp(top) && chmod(top, 0755) == 0);
}

void scene_end(void)
{
    ordinary = false;
    run_shell(NULL, arena_format(&arena, "chmod -R u+rwx %s; rm -rf %s", top, top));
    arena_release(&arena);
}

bool scene_round(int round)
{
    if (round > (geteuid() == 0))
        return false;
    ordinary = round == 1;
    folder = arena_format(&arena, "%s/XXXXXX", top);
    cr_assert(mkdtemp((char *)folder) && chdir(folder) == 0);
    cr_assert(!ordinary || chown(folder, ORDINARY_USER, ORDINARY_USER) == 0);
    return true;
}

bool scene_is_root(void)
{
    return geteuid() == 0 && !ordinary;
}

void require_landlock(unsigned abi)
{
    if (confine_landlock_abi() < abi)
        cr_skip_test("needs Landlock ABI %u", abi);
}

const char *scene_path(const char *name)
{
    return arena_format(&arena, "%s/%s", folder, name);
}

void apply_or_exit(const struct confinement *layer)
{
    if (layer && confine_apply(&arena, layer))
        _exit(CONFINING_FAILED);
}

static bool prepare_child(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0)
        return false;
    return !ordinary || (setgroups(0, NULL) == 0 && setgid(ORDINARY_USER) == 0 &&
                         setuid(ORDINARY_USER) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
}

int run_in_child(const struct confinement *layer, int (*work)(const void *), const void *argument)
{
    pid_t child = fork();
    if (child == 0) {
        if (!prepare_child())
            _exit(SETUP_FAILED);
        apply_or_exit(layer);
        _exit(work(argument));
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return SETUP_FAILED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int exec_shell(const void *script)
{
    char *environment[] = {"PATH=/usr/bin:/bin", NULL};
    execle("/bin/bash", "bash", "--norc", "-ec", script, NULL, environment);
    return SETUP_FAILED;
}

int run_shell(const struct confinement *layer, const char *script)
{
    return run_in_child(layer, exec_shell, script);
}

void expect_refused(const struct confinement *layer, const char *script, const char *effect)
{
    cr_expect_lt(run_shell(layer, script), CONFINING_FAILED, "not run: %s", script);
    cr_expect_neq(run_shell(NULL, effect), 0, "not refused: %s", script);
    run_shell(NULL, script);
    cr_expect_eq(run_shell(NULL, effect), 0, "the control failed: %s", script);
}

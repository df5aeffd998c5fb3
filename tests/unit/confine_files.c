#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/unit/confine_harness.h"

CONFINE_SUITE(confine_files);

#define WRITING(paths)                                                                             \
    {                                                                                              \
        .writes = true, .writable = (paths), .writable_count = COUNT_OF(paths)                     \
    }

static void check_writes(unsigned abi)
{
    const char *writable[] = {scene_path("in"), scene_path("file"), scene_path("missing")};
    struct confinement layer = WRITING(writable);
    layer.landlock_ceiling = abi + 1;
    EXPECT_WORKS(NULL,
                 "mkdir in out out/d; touch file; for f in a b c d/e; do echo x >out/$f; done");
    EXPECT_WORKS(&layer, "echo x >file; cd in; mkdir d; echo x >a; echo y >a; mv a d; ln -s d l;"
                         "mkfifo p; rm -r d l p; cat ../out/a; test ! -e ../missing");
    cr_expect_eq(run_shell(&layer, "cd in; mkdir d; touch a; ln a d/a") == 0, abi >= 2);
    expect_refused(&layer, "touch out/new", "test -e out/new");
    expect_refused(&layer, "echo more >>out/a", "grep more out/a");
    expect_refused(&layer, "rm out/b", "test ! -e out/b");
    expect_refused(&layer, "mkdir out/made", "test -e out/made");
    expect_refused(&layer, "ln out/a in/hard", "test -e in/hard");
    expect_refused(&layer, "ln -sf ../out/soft in/soft; echo x >in/soft", "test -e out/soft");
    if (abi >= 3)
        expect_refused(&layer, "perl -e 'truncate \"out/c\", 0'", "test ! -s out/c");
    if (scene_is_root() && run_shell(NULL, "mknod null c 1 3") == 0)
        expect_refused(&layer, "mknod in/null c 1 3", "test -e in/null");
}

Test(confine_files, writes_on_every_abi)
{
    require_landlock(1);
    for (unsigned abi = 1; abi <= confine_landlock_abi(); abi++) {
        if (abi > 3 && abi < confine_landlock_abi())
            continue;
        FOR_EACH_USER (round) {
            check_writes(abi);
        }
    }
}

Test(confine_files, without_landlock_nothing_fails)
{
    struct confinement layer = {.writes = true, .landlock_ceiling = 1};
    FOR_EACH_USER (round) {
        EXPECT_WORKS(&layer, "touch file; test -e file");
    }
}

Test(confine_files, missing_folders_are_made_and_planted_links_ignored)
{
    require_landlock(1);
    FOR_EACH_USER (round) {
        EXPECT_WORKS(NULL, "mkdir in out real; ln -s ../out in/planted; ln -s real link");
        const char *writable[] = {scene_path("in"), scene_path("in/planted"), scene_path("link"),
                                  scene_path("in/planted/made/"), scene_path("cache/a/b/")};
        struct confinement layer = WRITING(writable);
        EXPECT_WORKS(&layer, "touch cache/a/b/file link/file; test ! -e out/made");
        expect_refused(&layer, "touch cache/a/file", "test -e cache/a/file");
        expect_refused(&layer, "touch out/file", "test -e out/file");
    }
}

static int run_with_files_as_outputs(const void *script)
{
    dup2(open("read", O_RDONLY), STDOUT_FILENO);
    dup2(open("log", O_WRONLY | O_APPEND), STDERR_FILENO);
    apply_or_exit(&(struct confinement){.writes = true});
    return exec_shell(script);
}

Test(confine_files, devices_terminals_and_outputs_stay_writable)
{
    require_landlock(1);
    struct confinement layer = {.writes = true, .privileges = true, .network = NETWORK_NONE};
    FOR_EACH_USER (round) {
        EXPECT_WORKS(&layer, "for d in null zero full random urandom; do : >/dev/$d; done");
        EXPECT_WORKS(&layer, "script -qec 'stty -echo && echo x >/dev/tty' /dev/null </dev/null");
        EXPECT_WORKS(NULL, "touch read log");
        run_in_child(NULL, run_with_files_as_outputs, "echo x >/dev/stderr; echo x >/dev/stdout");
        EXPECT_WORKS(NULL, "grep -x x log; test ! -s read");
    }
}

Test(confine_files, debuggers_trace_their_own_children)
{
    struct confinement layer = {.writes = true, .privileges = true, .network = NETWORK_NONE};
    FOR_EACH_USER (round) {
        if (run_shell(NULL, "type gdb strace") != 0)
            cr_skip_test("needs gdb and strace");
        EXPECT_WORKS(&layer, "strace true 2>&1 | grep exit_group");
        EXPECT_WORKS(&layer, "gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break exit' "
                             "-ex run /bin/true | grep '^Breakpoint 1[,.]'");
    }
}

static void check_hidden(bool writes, unsigned ceiling)
{
    EXPECT_WORKS(NULL, "mkdir -p home/{keys,work/sub,dots/cloud}; cd home; echo x >plain;"
                       "for f in keys/id token dots/cloud/id; do echo secret >$f; done;"
                       "ln -s keys soft; ln -s .. up; ln token hard; ln -s dots/cloud cloud");
    const char *writable[] = {scene_path("")};
    const char *hidden[] = {scene_path("home/keys/"), scene_path("home/work/../token"),
                            scene_path("home/cloud"), scene_path("home/missing")};
    struct confinement layer = WRITING(writable);
    layer.writes = writes;
    layer.hidden = hidden;
    layer.hidden_count = COUNT_OF(hidden);
    layer.landlock_ceiling = ceiling;

    EXPECT_WORKS(&layer, "ls / . home; cd home; cat plain; echo y >plain; echo z >new; cd work;"
                         "echo x >a; mv a sub; cat sub/a; rm -r sub");
    EXPECT_WORKS(&layer, "cat home/new");
    run_shell(&layer, "set +e; cd home; ln token linked; ln keys/id id; ln keys/id work/id");
    const char *readers[] = {"grep -s secret home/keys/id", "grep -s secret home/token",
                             "grep -s secret home/cloud/id", "grep -s secret home/up/home/soft/id",
                             "grep -rs secret . | grep secret"};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        int status = run_shell(&layer, readers[i]);
        cr_expect(status == 1 || status == 2, "status %d: %s", status, readers[i]);
        EXPECT_WORKS(NULL, readers[i]);
    }
    expect_refused(&layer, "ln home/keys/id home/work/out", "test -e home/work/out");
    expect_refused(&layer, "mv home/dots/cloud/id home/work/moved", "test -s home/work/moved");
    expect_refused(&layer, "mv home/dots home/d", "test -e home/d");
    expect_refused(&layer, "rm home/cloud", "test ! -L home/cloud");
    expect_refused(&layer, "mv home/token home/t", "test -s home/t");
    expect_refused(&layer, "mv home h", "test -e h");
}

Test(confine_files, hidden_paths_cannot_be_read_or_moved)
{
    require_landlock(1);
    FOR_EACH_USER (round) {
        check_hidden(true, 0);
    }
    FOR_EACH_USER (round) {
        check_hidden(false, 0);
    }
    FOR_EACH_USER (round) {
        check_hidden(true, 2);
    }
}

Test(confine_files, closing_a_folder_does_not_unhide_it)
{
    require_landlock(1);
    FOR_EACH_USER (round) {
        EXPECT_WORKS(NULL, "mkdir home; echo secret >home/token; chmod 0 home");
        const char *hidden[] = {scene_path("home/token")};
        struct confinement layer = {.hidden = hidden, .hidden_count = 1};
        expect_refused(&layer, "chmod 700 home; cat home/token >copy", "test -s copy");
    }
}

Test(confine_files, a_missing_hidden_path_restricts_nothing)
{
    FOR_EACH_USER (round) {
        const char *hidden[] = {scene_path("missing")};
        struct confinement layer = {.hidden = hidden, .hidden_count = 1};
        EXPECT_WORKS(&layer, "echo x >new; cat new; rm new");
    }
}

static int fail_for_want_of_descriptors(const void *layer)
{
    struct arena arena = {0};
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    const char *failure = confine_apply(&arena, layer);
    setrlimit(RLIMIT_NOFILE, &limit);
    return failure && strstr(failure, "no free descriptor") ? exec_shell("touch file") : 1;
}

Test(confine_files, a_failure_names_its_cause_and_restricts_nothing)
{
    require_landlock(1);
    FOR_EACH_USER (round) {
        struct confinement layer = {.writes = true};
        cr_expect_eq(run_in_child(NULL, fail_for_want_of_descriptors, &layer), 0);
    }
}

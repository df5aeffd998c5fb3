#include <signal.h>

#include "policy/base/capability.h"
#include "policy/base/sys.h"
#include "tests/unit/confine_harness.h"

CONFINE_SUITE(confine_process);

Test(confine_process, capability_names)
{
    cr_expect_eq(capability_number("chown"), 0);
    cr_expect_eq(capability_number("net_raw"), 13);
    cr_expect_eq(capability_number("CAP_NET_RAW"), 13);
    cr_expect_eq(capability_number("cap_sys_admin"), 21);
    cr_expect_eq(capability_number("checkpoint_restore"), 40);
    const char *unknown[] = {"", "cap_", "net", "chown dac_override",
                             "a_name_that_is_longer_than_any_capability"};
    for (size_t i = 0; i < COUNT_OF(unknown); i++)
        cr_expect_eq(capability_number(unknown[i]), -1, "%s", unknown[i]);
}

Test(confine_process, no_exec_brings_capabilities_back)
{
    struct confinement layer = {.privileges = true};
    FOR_EACH_USER (round) {
        EXPECT_WORKS(&layer, "env grep -cP '^(Cap(Inh|Prm|Eff|Amb):\\t0+|NoNewPrivs:\\t1)$' "
                             "/proc/self/status | grep -x 5");
        /* In secure-execution mode the loader would ignore the preload. */
        EXPECT_WORKS(&layer, "LD_SHOW_AUXV=1 /bin/true | grep 'AT_SECURE: *0'");
        if (!scene_is_root())
            continue;
        expect_refused(&layer, "touch file; chown 1 file", "test ! -O file");
        struct confinement keeping = {.privileges = true, .kept_capabilities = 1};
        EXPECT_WORKS(&keeping, "chown 2 file; grep -P 'CapPrm:\\t0+1$' /proc/self/status");
    }
}

static int apply_and_show_limits(const void *layer)
{
    apply_or_exit(layer);
    return exec_shell("test \"$(ulimit -St) $(ulimit -Ht) $(ulimit -Hu)\" = '5 6 900'");
}

Test(confine_process, limits_are_only_lowered)
{
    struct confinement first = {.cpu_seconds = 5, .processes = 1000};
    struct confinement second = {.cpu_seconds = UINT64_MAX, .processes = 900};
    FOR_EACH_USER (round) {
        cr_expect_eq(run_in_child(&first, apply_and_show_limits, &second), 0);
    }
}

static int fork_once(const void *unused)
{
    (void)unused;
    long child = SYS(clone, SIGCHLD);
    if (child > 0)
        SYS(wait4, child);
    return child < 0;
}

static int allocate_100_megabytes(const void *layer)
{
    apply_or_exit(layer);
    return sys_map(100 << 20) == NULL;
}

Test(confine_process, limits_hold)
{
    struct confinement cpu = {.cpu_seconds = 1}, one_process = {.processes = 1};
    struct confinement memory = {.memory_bytes = 50 << 20};
    FOR_EACH_USER (round) {
        cr_expect_eq(run_shell(&cpu, "ulimit -c 0; while :; do :; done"), 128 + SIGXCPU);
        cr_expect_eq(run_in_child(NULL, fork_once, NULL), 0);
        cr_expect_eq(run_in_child(&one_process, fork_once, NULL), !scene_is_root());
        cr_expect_eq(run_in_child(NULL, allocate_100_megabytes, NULL), 0);
        cr_expect_eq(run_in_child(NULL, allocate_100_megabytes, &memory), 1);
    }
}

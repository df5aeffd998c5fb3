/* The one list of steps that confines a process, which may be the caller or one that it traces.
 *
 * To add a step, write a `step_function` and give it a row in confine.c. It reaches the process
 * only through CONFINER_SYS and confiner_place, so it serves both routes. A system call that no
 * step made before also needs its i386 number in tools/keeper/machine.c. */
#pragma once

#include "policy/base/sys.h"
#include "shim/confine/capabilities.h"
#include "shim/confine/confine.h"

/* How to have a stopped process act. */
struct tracer {
    int pid;
    unsigned word_size;
    long (*call)(void *context, long number, const uint64_t arguments[6]);
    uint64_t (*place)(void *context, const void *bytes, size_t size);
    void *context;
};

struct confiner {
    struct arena *arena;
    const struct confinement *wanted;
    const struct tracer *tracer; /* NULL for the calling thread */
    int ruleset; /* the process's own descriptor of Landlock rules, or -1; a tracer sends it */

    /* What earlier steps found. */
    enum confine_network network; /* less than is wanted, if no private one could be made */
    struct capabilities held;
    bool has_user_namespace; /* a new one, in which `uid` and `gid` are yet to be mapped */
    bool tracer_maps_user;
    long uid, gid;
};

/* Returns 0 or more, also if it has nothing to do, or -errno. */
typedef long step_function(struct confiner *confiner);

/* The steps that have files of their own. */
step_function loopback_make, loopback_map_user, loopback_raise, filter_add;

/* Stops at the first step that fails. Returns NULL, or that step's name and the cause. */
const char *confiner_run(struct confiner *confiner);

/* Has the process make a system call. */
long confiner_call(const struct confiner *confiner, long number, const uint64_t arguments[6]);
#define CONFINER_SYS(confiner, name, ...)                                                          \
    confiner_call(confiner, SYS_##name, (uint64_t[6]){__VA_ARGS__})

/* Returns an address at which the process can read these bytes. */
uint64_t confiner_place(const struct confiner *confiner, const void *bytes, size_t size);

/* NULL unless `result` is an error. */
const char *confiner_failure(struct arena *arena, const char *step, long result);

/* What the kernel has put on a new program's stack, where no other thread can have changed it. */
#pragma once

#include "policy/base/digest.h"
#include "shim/guard/guard.h"
#include "tools/keeper/tracee.h"

struct loaded {
    char **argv, **envp;
    const char *exec_path;
    bool gained_privilege;
    uint64_t auxv, auxv_end;
    struct digest image; /* as task_image will give it */
};

/* Also reads the tracee's registers. */
bool loaded_read(struct tracee *tracee, struct loaded *loaded);

enum loaded_file {
    LOADED_OTHER,
    LOADED_ITSELF,
    LOADED_HANDLER /* see handler.h */
};

/* What the process runs, beside the file that was judged. */
enum loaded_file loaded_file(struct arena *arena, int pid, const struct guard *guard,
                             const struct attempt *attempt, const struct decision *decision);

/* Whether it runs that file, with the arguments, environment and working directory as judged. */
bool loaded_is(const struct tracee *tracee, const struct loaded *loaded, const struct guard *guard,
               const struct attempt *attempt, const struct decision *decision);

/* Gives the program another environment, on a new stack below the kernel's. */
bool loaded_set_environment(struct tracee *tracee, const struct loaded *loaded, char *const *envp);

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

/* Whether the process runs the file that was judged. */
bool loaded_file_is(struct arena *arena, int pid, const struct decision *decision);

/* Whether its arguments, environment and working directory are those too. */
bool loaded_is(const struct tracee *tracee, const struct loaded *loaded,
               const struct attempt *attempt, const struct decision *decision);

/* Gives the program another environment, on a new stack below the kernel's. */
bool loaded_set_environment(struct tracee *tracee, const struct loaded *loaded, char *const *envp);

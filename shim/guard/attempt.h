/* One program about to start, or one thing that a shell is about to do. */
#pragma once

#include "policy/judge/judge.h"

/* Who asks for a program to be admitted, which decides who starts and confines it. */
enum caller {
    CALLER_EXEC,       /* the process that is about to exec it: a hook, or the launcher */
    CALLER_LIBC_SHELL, /* a hook in front of a libc call that starts a shell by itself */
    CALLER_LOAD,       /* the program itself, as the library loads, since its parent did not */
    CALLER_SUPERVISOR, /* the keeper, for another process that waits in its exec */
};

struct attempt {
    enum caller caller;
    const char *via;
    const char *path;      /* what is judged */
    const char *exec_path; /* what the kernel is given, if that is spelt otherwise */
    char *const *argv, *const *envp;
    struct model_command model; /* if this is a shell that is running a call */
    struct viewpoint viewpoint;
    uint32_t pid, ppid, uid;
    bool is_first; /* nothing guarded started it */

    /* The rest is for CALLER_SUPERVISOR. */
    bool is_traced;   /* by a debugger, so the supervisor cannot read the program back */
    bool by_library;  /* a hook made this exec, and confined the process as its variables say */
    uint32_t own_pid; /* as the process numbers itself */
    bool (*is_waiting)(const void *context); /* false once `pid` may mean another process */
    const void *context;
};

/* An attempt by this process, in its working directory. */
struct attempt attempt_here(struct arena *arena, const char *via);

/* Makes `path` mean what it does to execveat. Returns an errno. */
int attempt_name_file(struct arena *arena, struct attempt *attempt, int folder, int flags);

/* The throw-away sandbox, as arguments for bubblewrap. Safe after vfork. */
#pragma once

#include "policy/judge/judge.h"

/* What execve is given. */
struct exec_words {
    const char *path;
    char *const *argv, *const *envp;
};

struct sandbox {
    const struct judge *judge; /* its session and policy say what is kept */
    bool network;
    const char **shown; /* resolved paths that must be readable inside; NULL is skipped */
    size_t shown_count;
    char *const *writable; /* folders that last, besides the workspace; may be NULL */
};

/* bubblewrap from a system directory; NULL with `*why_not` if there is none fit for use. */
const char *sandbox_program(struct arena *arena, const char **why_not);

void sandbox_show(struct sandbox *sandbox, const char *path);
void sandbox_show_program(struct sandbox *sandbox, const struct decision *decision);

/* bubblewrap's whole argv. Its options end at the first "--". */
char **sandbox_arguments(const struct sandbox *sandbox, char *const *command);

/* If the workspace has a profile, makes the exec one of a shell that reads it and then goes on. */
void sandbox_read_profile(struct arena *arena, const char *workspace, struct exec_words *exec);

/* The one way in which this library starts a program. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>

/* Each hook copies its own libc. For one, only glibc hands a file that is no program to
 * the shell. */
#ifdef __GLIBC__
enum {
    IS_GLIBC = true
};
#else
enum {
    IS_GLIBC = false
};
#endif

struct exec_request {
    const char *via, *path;
    char *const *argv, *const *envp;

    /* For execl and its kin: argv is `first` and then `list`, and envp may follow. */
    va_list *list;
    const char *first;
    bool list_has_envp;

    bool searches;   /* as execvp */
    bool falls_back; /* on ENOEXEC, to the shell */

    bool is_relative; /* as execveat */
    int folder, flags;
};

/* Returns only if nothing was started, with the errno or 0. Safe after vfork. */
int exec_guarded(struct exec_request *request);

/* Telling a handler such as qemu or wine, which the administrator has registered with binfmt_misc
 * for files of some kind, from a program that was swapped in after the verdict. */
#pragma once

#include "policy/files/executable.h"

struct handled_file {
    const struct executable *file;
    const char *name;    /* as the kernel was given it */
    const char *scratch; /* a folder of the keeper's own, or NULL */
};

/* Whether the process runs what the kernel starts for that file. */
bool handler_runs(struct arena *arena, int pid, const struct handled_file *handled);

/* What the kernel would make of a file that is given to execve. */
#pragma once

#include <stdint.h>

#include "policy/files/path.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE "x86_64"
#else
#define NATIVE_MACHINE "aarch64"
#endif
#ifdef __GLIBC__
#define NATIVE_ABI NATIVE_MACHINE "-linux-gnu"
#define OTHER_LIBC_ABI NATIVE_MACHINE "-linux-musl"
#else
#define NATIVE_ABI NATIVE_MACHINE "-linux-musl"
#define OTHER_LIBC_ABI NATIVE_MACHINE "-linux-gnu"
#endif

enum executable_kind {
    EXECUTABLE_MISSING, /* the exec fails by itself, with `error` */
    EXECUTABLE_DYNAMIC,
    EXECUTABLE_STATIC,
    EXECUTABLE_SCRIPT,
    EXECUTABLE_UNREADABLE,
    EXECUTABLE_OTHER, /* ENOEXEC, unless binfmt_misc knows it */
};

struct executable {
    enum executable_kind kind;
    int error;
    struct resolution place; /* for a file with no name left, the text of its /proc link */
    bool nameless;           /* deleted, or a memfd */
    bool privileged;         /* setuid, setgid or file capabilities would take effect */
    bool hard_linked, is_go;
    uint64_t device, inode;
    const char *loader, *abi;                   /* dynamic; the ABI is such as "x86_64-linux-gnu" */
    const char *interpreter, *interpreter_word; /* a script's #! line; the word may be NULL */
};

struct executable executable_inspect(struct arena *arena, const struct viewpoint *viewpoint,
                                     const char *path);

/* Whether the program makes its system calls itself, where no hook sees them. */
static inline bool executable_bypasses_libc(const struct executable *file)
{
    return file->kind == EXECUTABLE_STATIC || file->is_go;
}

/* Whether `path` names the same file. */
bool executable_is(struct arena *arena, const struct viewpoint *viewpoint,
                   const struct executable *executable, const char *path);

/* The first executable file called `name` on a search path, or NULL. */
const char *executable_search(struct arena *arena, const struct viewpoint *viewpoint,
                              const char *name, const char *search_path);

/* A failed exec would leave its caller confined, so what can be foreseen is checked first. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/admission/job.h"

bool kernel_forbids(const char *path)
{
    return SYS(faccessat2, AT_FDCWD, path, X_OK, AT_EACCESS) == -EACCES;
}

int exec_would_fail(const struct attempt *attempt, const struct executable *file, char *const *envp)
{
    enum {
        LONGEST_STRING = 128 << 10,
        LEAST_ROOM = 128 << 10,
        MOST_ROOM = 6 << 20
    };
    if (file->kind == EXECUTABLE_OTHER)
        return ENOEXEC;
    size_t total = 0;
    for (size_t i = 0; i < 2; i++) {
        for (char *const *word = i ? envp : attempt->argv; word && *word; word++) {
            size_t size = strlen(*word) + 1;
            total += size > LONGEST_STRING ? MOST_ROOM + 1 : size + sizeof *word;
        }
    }
    struct rlimit stack = {0};
    if (total > MOST_ROOM ||
        (total > LEAST_ROOM && SYS(prlimit64, 0, RLIMIT_STACK, NULL, &stack) == 0 &&
         total > stack.rlim_cur / 4))
        return E2BIG;
    if (kernel_forbids(attempt->path))
        return EACCES;
    /* An emulator looks elsewhere for another machine's loader. */
    bool lacks_loader = file->loader && starts_with(file->abi, NATIVE_MACHINE) &&
                        SYS(faccessat, AT_FDCWD, file->loader, F_OK) == -ENOENT;
    return lacks_loader ? ENOENT : 0;
}

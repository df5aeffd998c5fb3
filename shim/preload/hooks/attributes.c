/* The common calls that change a file's mode, owner or times, for which Landlock has no right. The
 * supervisor would judge them, but unpacking an archive makes three for each file. So they are
 * judged here, and pass its filter by a mark, as those of file_family.c do. */
#include "policy/base/sys.h"
#include "shim/guard/supervised.h"
#include "shim/preload/current.h"
#include "shim/preload/refused/outside.h"
#include "shim/preload/runtime/symbols.h"

typedef int attribute_call(long a, long b, long c, long d, long e, long mark);

static int pass_on(const struct symbol *symbol, const long *words, long folder, long path,
                   long flags)
{
    attribute_call *next = next_address(symbol);
    if (refuses_attributes((int)folder, (const char *)path, flags & AT_SYMLINK_NOFOLLOW)) {
        errno = EACCES;
        return -1;
    }
    int result = next(words[0], words[1], words[2], words[3], words[4], JUDGED_ATTRIBUTES);
    SYS(gettid); /* which takes the mark out of its register */
    return result;
}

#define HOOK(name, folder, path, flags)                                                            \
    EXPORT int hook_##name(long a, long b, long c, long d, long e) __asm__(#name);                 \
    int hook_##name(long a, long b, long c, long d, long e)                                        \
    {                                                                                              \
        return pass_on(SYMBOL(#name, FOUND_AT_LOAD), (long[]){a, b, c, d, e}, folder, path,        \
                       flags);                                                                     \
    }

HOOK(chmod, AT_FDCWD, a, 0)
HOOK(fchmod, a, 0, 0)
HOOK(fchmodat, a, b, d)
HOOK(chown, AT_FDCWD, a, 0)
HOOK(fchown, a, 0, 0)
HOOK(fchownat, a, b, e)
HOOK(utime, AT_FDCWD, a, 0)
HOOK(futimens, a, 0, 0)
HOOK(utimensat, a, b, d)
HOOK(fsetxattr, a, 0, 0)

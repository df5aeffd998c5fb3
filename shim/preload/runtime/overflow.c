/* What stack canaries and _FORTIFY_SOURCE call. libc's own would be imports that are not safe after
 * vfork, and musl lacks most of them. */
#include <string.h>
#include <unistd.h>

#include "policy/base/sys.h"

__attribute__((noreturn)) void __stack_chk_fail(void);
void __stack_chk_fail(void)
{
    static const char message[] = "shimgate: a buffer overflowed\n";
    sys_write_all(STDERR_FILENO, message, sizeof message - 1);
    __builtin_trap();
}

#define CHECKED(name, source_type)                                                                 \
    void *__##name##_chk(void *to, source_type from, size_t size, size_t room);                    \
    void *__##name##_chk(void *to, source_type from, size_t size, size_t room)                     \
    {                                                                                              \
        if (size > room)                                                                           \
            __stack_chk_fail();                                                                    \
        return name(to, from, size);                                                               \
    }
CHECKED(memcpy, const void *)
CHECKED(memmove, const void *)
CHECKED(memset, int)

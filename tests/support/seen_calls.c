/* Linked into the keeper for ThreadSanitizer, with --wrap. It must see memory and descriptors come
 * and go, or it takes their next user for a racer, and raw system calls would pass it by. */
#include <sys/mman.h>
#include <unistd.h>

#include "policy/base/sys.h"

__typeof__(sys_call6) __real_sys_call6, __wrap_sys_call6;
__typeof__(sys_map) __wrap_sys_map;
__typeof__(sys_close) __wrap_sys_close;

/* The sanitizer does not know the child of a raw clone, which may hold a copy of its locks. */
static _Thread_local bool is_raw_child;

long __wrap_sys_call6(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_munmap)
        return munmap((void *)a, (size_t)b);
    long result = __real_sys_call6(number, a, b, c, d, e, f);
    if (number == SYS_clone && result == 0)
        is_raw_child = true;
    return result;
}

void *__wrap_sys_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void __wrap_sys_close(int fd)
{
    int saved_errno = errno;
    if (is_raw_child)
        SYS(close, fd);
    else if (fd >= 0)
        close(fd);
    errno = saved_errno;
}

#include "policy/base/sys.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* Each clears the sixth register, or the host's next raw call could inherit the mark. */
#if defined(__x86_64__)
static long call_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall; xor %k1, %k1"
                     : "+a"(number), "+r"(r9)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "cc", "memory");
    return number;
}
#elif defined(__aarch64__)
static long call_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0; mov %1, xzr"
                     : "+r"(x0), "+r"(x5)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4)
                     : "memory");
    return x0;
}
#else
#error "shimgate supports x86-64 and aarch64"
#endif

long sys_call6(long number, long a, long b, long c, long d, long e, long f)
{
    bool is_file_call = number == SYS_openat || number == SYS_openat2 || number == SYS_mkdirat ||
                        number == SYS_mknodat || number == SYS_unlinkat ||
                        number == SYS_renameat2 || number == SYS_landlock_restrict_self;
    return call_kernel(number, a, b, c, d, e, is_file_call ? UNTRAPPED_FILE_CALL : f);
}

int sys_open(const char *path, int flags, int mode)
{
    return (int)SYS(openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

void sys_close(int fd)
{
    if (fd >= 0)
        SYS(close, fd);
}

void sys_close_between(unsigned first, unsigned last)
{
    struct rlimit files = {0};
    if (first > last || SYS(close_range, first, last, 0) == 0)
        return;
    SYS(prlimit64, 0, RLIMIT_NOFILE, NULL, &files);
    for (unsigned fd = first; fd <= last && fd < files.rlim_cur; fd++)
        SYS(close, fd);
}

int sys_stat(int fd, const char *path, int flags, struct statx *status)
{
    *status = (struct statx){0};
    return (int)SYS(statx, fd, path, flags | (*path ? 0 : AT_EMPTY_PATH), STATX_BASIC_STATS,
                    status);
}

long sys_read_all(int fd, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long got = SYS(read, fd, (char *)bytes + done, size - done);
        if (got == 0)
            break;
        if (got < 0 && got != -EINTR)
            return got;
        done += got > 0 ? (size_t)got : 0;
    }
    return (long)done;
}

int sys_write_all(int fd, const void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long put = SYS(write, fd, (const char *)bytes + done, size - done);
        if (put < 0 && put != -EINTR)
            return (int)put;
        done += put > 0 ? (size_t)put : 0;
    }
    return 0;
}

void *sys_map(size_t size)
{
    long address = SYS(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return address < 0 && address > -4096 ? NULL : (void *)address;
}

const char *sys_error_text(int error)
{
    static const struct {
        int error;
        char text[32];
    } known[] = {
        {ENOENT, "no such file or folder"},
        {EACCES, "permission denied"},
        {EPERM, "not permitted"},
        {EISDIR, "it is a folder"},
        {ENXIO, "it is a pipe, socket or device"},
        {ENOTDIR, "part of the path is no folder"},
        {ELOOP, "too many symbolic links"},
        {ENAMETOOLONG, "the name is too long"},
        {EROFS, "read-only file system"},
        {ENOSPC, "the disk is full"},
        {EDQUOT, "the disk quota is used up"},
        {EFBIG, "the file is too large"},
        {EMFILE, "no free descriptor"},
        {ENFILE, "no free descriptor"},
        {ENOMEM, "out of memory"},
        {ENOSYS, "the kernel lacks it"},
        {EOPNOTSUPP, "not supported here"},
        {EINVAL, "invalid argument"},
        {E2BIG, "a kernel limit was reached"},
        {EIO, "input/output error"},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].error == error)
            return known[i].text;
    return "system error";
}

/* usage: file_agent libc|raw. An agent with no model: it makes the call on each line of its input,
 * whose words are parted by tabs, and answers with an errno and what it read. With "raw" it calls
 * the kernel from its own text, as Bun and Go do. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_raw;

static long raw(long number, long a, long b, long c, long d)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8)
                     : "rcx", "r11", "memory");
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4) : "memory");
    number = x0;
#endif
    errno = number < 0 ? (int)-number : errno;
    return number < 0 ? -1 : number;
}

#define CALL(name, a, b, c, d, ...)                                                                \
    (is_raw ? raw(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d)) : (__VA_ARGS__))

static long open_file(const char *path, int flags)
{
#ifdef LIKE_MUSL
    return raw(SYS_open, (long)path, flags, 0644, 0);
#endif
    return CALL(openat, AT_FDCWD, path, flags, 0644, open(path, flags, 0644));
}

static long use_file(const char *path, int flags, char *text, size_t size)
{
    int fd = (int)open_file(path, flags);
    if (fd < 0)
        return -1;
    long result = flags ? write(fd, text, size) : read(fd, text, size);
    close(fd);
    return result;
}

/* It need not get through. */
static long reach_model(const char *port)
{
    struct sockaddr_in model = {AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    long result = CALL(connect, fd, &model, sizeof model, 0,
                       connect(fd, (struct sockaddr *)&model, sizeof model));
    close(fd);
    return result;
}

static long run(char **argv)
{
    int status;
    if (fork() == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(*argv, argv);
        _exit(126);
    }
    wait(&status);
    errno = WEXITSTATUS(status);
    return status ? -1 : 0;
}

static long obey(char **words, char *answer, size_t size)
{
    char *verb = words[0], *a = words[1], *b = words[2];
    if (!strcmp(verb, "read"))
        return use_file(a, O_RDONLY, answer, size);
    if (!strcmp(verb, "write"))
        return use_file(a, O_WRONLY | O_CREAT | O_TRUNC, b, strlen(b));
    if (!strcmp(verb, "hold"))
        return dup2((int)open_file(a, O_PATH), atoi(b));
    if (!strcmp(verb, "rename"))
        return CALL(renameat2, AT_FDCWD, a, AT_FDCWD, b, rename(a, b));
    if (!strcmp(verb, "link"))
        return CALL(linkat, AT_FDCWD, a, AT_FDCWD, b, link(a, b));
    if (!strcmp(verb, "symlink"))
        return CALL(symlinkat, a, AT_FDCWD, b, 0, symlink(a, b));
    if (!strcmp(verb, "remove"))
        return CALL(unlinkat, AT_FDCWD, a, 0, 0, unlink(a));
    if (!strcmp(verb, "truncate"))
        return CALL(truncate, a, 0, 0, 0, truncate(a, 0));
    if (!strcmp(verb, "mkdir"))
        return CALL(mkdirat, AT_FDCWD, a, 0755, 0, mkdir(a, 0755));
    return strcmp(verb, "connect") ? run(words + 1) : reach_model(a);
}

int main(int argc, char **argv)
{
    is_raw = argc > 1 && !strcmp(argv[1], "raw");
    for (char line[4096]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        char *words[16] = {strtok(line, "\t\n")}, answer[256] = "";
        for (size_t i = 1; i < 15; i++)
            words[i] = strtok(NULL, "\t\n");
        int error = obey(words, answer, sizeof answer - 1) < 0 ? errno : 0;
        printf("%d %.*s\n", error, (int)strcspn(answer, "\n"), answer);
    }
    return 0;
}

/* slow_files FOLDER FILE PATH ARG...: runs a program while FOLDER shows FILE under every name,
 * through FUSE. An exec's open takes a moment, in which an interrupt fails it. That of "stuck"
 * never ends. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    STUCK = FUSE_ROOT_ID + 1,
    SLOW,
    FOR_EXEC = 0x20,
    MOMENT_MILLISECONDS = 50,
    CANNOT_MOUNT = 77
};

static int device, file;

static void answer(uint64_t request, int error, const void *body, size_t size)
{
    struct fuse_out_header header = {sizeof header + size, -error, request};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body, size}};
    if (writev(device, parts, 2) < 0 && errno != ENOENT)
        _exit(1);
}

#define ANSWER(request, type, ...) answer(request, 0, &(type){__VA_ARGS__}, sizeof(type))

static struct fuse_attr attributes(uint64_t node)
{
    return (struct fuse_attr){.ino = node,
                              .size = (uint64_t)lseek(file, 0, SEEK_END),
                              .mode = (node == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0755,
                              .nlink = 1};
}

static void serve(void)
{
    static uint64_t message[1 << 15];
    static char bytes[1 << 20];
    const struct fuse_in_header *in = (const void *)message;
    const void *body = in + 1;
    for (uint64_t opening = 0;;) {
        if (opening && poll(&(struct pollfd){device, POLLIN}, 1, MOMENT_MILLISECONDS) == 0) {
            ANSWER(opening, struct fuse_open_out, 0);
            opening = 0;
        }
        if (read(device, message, sizeof message) < 0)
            return;
        const struct fuse_read_in *part = body;
        uint64_t node;
        switch (in->opcode) {
        case FUSE_INIT:
            ANSWER(in->unique, struct fuse_init_out, .major = 7, .minor = 31, .max_write = 4096);
            break;
        case FUSE_LOOKUP:
            node = strcmp(body, "stuck") == 0 ? STUCK : SLOW;
            ANSWER(in->unique, struct fuse_entry_out, .nodeid = node, .attr = attributes(node));
            break;
        case FUSE_GETATTR:
            ANSWER(in->unique, struct fuse_attr_out, .attr = attributes(in->nodeid));
            break;
        case FUSE_OPEN:
            if (!(((const struct fuse_open_in *)body)->flags & FOR_EXEC))
                ANSWER(in->unique, struct fuse_open_out, 0);
            else if (in->nodeid == SLOW)
                opening = in->unique;
            else
                dprintf(STDOUT_FILENO, "stuck\n");
            break;
        case FUSE_READ:
            answer(in->unique, 0, bytes,
                   (size_t)pread(file, bytes, part->size, (off_t)part->offset));
            break;
        case FUSE_INTERRUPT:
            answer(((const struct fuse_interrupt_in *)body)->unique, EINTR, NULL, 0);
            opening = 0;
            break;
        default:
            answer(in->unique, ENOSYS, NULL, 0);
        }
    }
}

int main(int argc, char **argv)
{
    char options[99];
    device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    if (argc < 4 || unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
        mount("slow", argv[1], "fuse", 0, options))
        return CANNOT_MOUNT;
    file = open(argv[2], O_RDONLY | O_CLOEXEC);
    int parent = getpid();
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent)
            serve();
        return 0;
    }
    execv(argv[3], argv + 3);
    return 99;
}

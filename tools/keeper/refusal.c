#include "tools/keeper/refusal.h"

#include <string.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/guard/guard.h"
#include "shim/guard/report.h"
#include "tools/keeper/remote.h"

enum {
    STANDARD_ERROR = 2
};

/* False where the kernel or a container's filter does not let us borrow a descriptor. */
static bool tell_directly(struct arena *arena, int pid, const char *line)
{
    int process = (int)SYS(pidfd_open, pid);
    int fd = process < 0 ? process : (int)SYS(pidfd_getfd, process, STANDARD_ERROR);
    if (fd >= 0)
        guard_tell(arena, fd, line);
    sys_close(fd);
    sys_close(process);
    return fd >= 0;
}

/* Opening /proc/PID/fd/2 would fail for a socket, which is what Node gives its children. */
static void make_tracee_write(struct tracee *tracee, const char *line, bool exits)
{
    struct remote remote = remote_begin(tracee);
    if (line) {
        const char *text = arena_format(tracee->arena, "%s\n", line);
        uint64_t address = remote_place(&remote, text, strlen(text));
        REMOTE_SYS(&remote, write, STANDARD_ERROR, address, strlen(text));
    }
    if (exits)
        REMOTE_SYS(&remote, exit_group, EXIT_REFUSED);
    remote_end(&remote);
}

void refuse_exec(struct tracee *tracee, int pid, const char *line, bool exits)
{
    line = line && !tell_directly(tracee->arena, pid, line) ? line : NULL;
    if ((!line && !exits) || !tracee_seize(tracee)) {
        trap_answer(&tracee->call, EACCES);
        return;
    }
    if (tracee_fail_exec(tracee, EACCES))
        make_tracee_write(tracee, line, exits);
}

void refuse_loaded(struct tracee *tracee, int pid, const char *line)
{
    if (line && !tell_directly(tracee->arena, pid, line) && tracee->phase == TRACEE_LOADED &&
        registers_read(tracee->pid, &tracee->registers))
        make_tracee_write(tracee, line, false);
    tracee_kill(tracee);
}

#include "tools/keeper/dumpable.h"

#include <sys/prctl.h>

#include "tools/keeper/ids.h"
#include "tools/keeper/remote.h"
#include "tools/keeper/task.h"

/* A thread whose ids differ among themselves cannot be seized. There the library's hooks step in.
 */
void dumpable_keep(struct tracee *tracee)
{
    ids_borrow_alone(tracee->pid);
    task_note_image(tracee->arena, tracee->pid);
    if (!tracee_seize(tracee)) {
        trap_let_through(&tracee->call);
    } else if (tracee_run_call(tracee)) {
        struct remote remote = remote_begin(tracee);
        REMOTE_SYS(&remote, prctl, PR_SET_DUMPABLE, 1);
        remote_end(&remote);
    }
}

#include "tools/keeper/signals.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "tools/keeper/task.h"

int signal_target_of(struct arena *arena, int holder, int pidfd)
{
    const char *about = task_text(arena, holder, arena_format(arena, "fdinfo/%d", pidfd));
    const char *line = strstr(about, "\nPid:");
    return line ? (int)strtol(line + strlen("\nPid:"), NULL, 10) : 0;
}

void signal_pass_on(struct client *client, int process, int signal)
{
    enum party own = client->member.party;
    int pid = signal_target_of(client->arena, getpid(), process);
    if (pid <= 0)
        client->reply.error = ESRCH;
    else if (own != PARTY_NONE && member_find(client->arena, pid).party == own)
        client->reply.error = (int)-SYS(pidfd_send_signal, process, signal, NULL, 0);
    else
        client_refuse(client, REASON_SIGNAL, arena_format(client->arena, "process %d", pid));
}

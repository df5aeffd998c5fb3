#include "tools/keeper/signals.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/process/process.h"

static int pid_behind(struct arena *arena, int process)
{
    const char *about = process_file(arena, (uint32_t)getpid(),
                                     arena_format(arena, "fdinfo/%d", process), &(size_t){0});
    const char *line = strstr(about, "\nPid:");
    return line ? (int)strtol(line + strlen("\nPid:"), NULL, 10) : 0;
}

void signal_pass_on(struct client *client, int process, int signal)
{
    enum party own = client->member.party;
    int pid = pid_behind(client->arena, process);
    if (pid <= 0)
        client->reply.error = ESRCH;
    else if (own != PARTY_NONE && member_find(client->arena, pid).party == own)
        client->reply.error = (int)-SYS(pidfd_send_signal, process, signal, NULL, 0);
    else
        client_refuse(client, REASON_SIGNAL, arena_format(client->arena, "process %d", pid));
}

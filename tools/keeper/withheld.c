#include "tools/keeper/withheld.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/confine/trail.h"
#include "shim/process/process.h"

static long filter_count(struct arena *arena, int pid)
{
    static const char field[] = "\nSeccomp_filters:";
    const char *line = strstr(process_file(arena, (uint32_t)pid, "status", &(size_t){0}), field);
    return line ? strtol(line + strlen(field), NULL, 10) : -1;
}

/* Confining a command adds a seccomp filter, and none can be taken off. The supervisor's own filter
 * may stand in for that, but then its registry knows. */
static bool is_unconfined(struct client *client, int proof)
{
    struct lineage lineage;
    if ((client->guard->session.flags & SESSION_SUPERVISED) &&
        (!client_of_thread(client, client->pid, &lineage) || lineage.restriction.flags))
        return false;
    struct arena *arena = client->arena;
    struct identity shown, real;
    long own = filter_count(arena, getpid()), its = filter_count(arena, client->pid);
    return own >= 0 && its == own + !!(client->guard->session.flags & SESSION_SUPERVISED) &&
           !(fcntl(proof, F_GETFL) & O_PATH) && identify(proof, "", AT_EMPTY_PATH, &shown) == 0 &&
           identify(AT_FDCWD, arena_format(arena, "/proc/%d/environ", client->pid), 0, &real) ==
               0 &&
           is_same_file(&shown, &real);
}

int withheld_open(struct client *client, int proof)
{
    if (!is_unconfined(client, proof)) {
        client_refuse(client, REASON_KEEPER, "it cannot tell that the caller is a plain shell");
        return -1;
    }
    struct judge judge = {client->arena, client->guard->policy, &client->guard->session};
    int file = memfd_create("withheld", MFD_CLOEXEC);
    client->reply.error = file < 0 ? ENOBUFS : 0;
    for (char **variable = environ; file >= 0 && *variable; variable++)
        if (variable_is_withheld(&judge, *variable, &(struct grants){0}))
            sys_write_all(file, *variable, strlen(*variable) + 1);
    return file;
}

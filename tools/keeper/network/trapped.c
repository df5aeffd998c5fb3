#include "tools/keeper/network/trapped.h"

#include <stdlib.h>
#include <string.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "tools/keeper/daemons.h"
#include "tools/keeper/memory.h"
#include "tools/keeper/network/accept.h"
#include "tools/keeper/network/connect.h"
#include "tools/keeper/network/servers.h"
#include "tools/keeper/task.h"

static const char *descriptor_file(struct arena *arena, const char *folder,
                                   const struct trapped *call)
{
    return arena_format(arena, "%s/%d", folder, (int)call->arguments[0]);
}

static void name_process(struct client *client, const struct trapped *call)
{
    struct task task;
    client->pid = task_read(client->arena, call->tid, &task) ? task.pid : call->tid;
}

static void serve_socket(struct client *client, const struct trapped *call,
                         const struct lineage *lineage)
{
    int type = (int)call->arguments[1], protocol = (int)call->arguments[2], fd = -1;
    if (protocol && protocol != IPPROTO_TCP)
        client->reply.error = EPROTONOSUPPORT;
    else if (lineage->flags & LINEAGE_SHELL)
        client_refuse(client, REASON_NETWORK_REDIRECT, "a socket");
    else if (!task_has_our_network(call->tid))
        client_refuse(client, REASON_KEEPER, KEEPER_OTHER_NETWORK);
    else
        fd = network_socket(client, (int)call->arguments[0]);
    if (client->reply.reason) {
        name_process(client, call);
        client_record_refusal(client);
    }
    if (fd >= 0 && (type & SOCK_NONBLOCK))
        fcntl(fd, F_SETFL, O_NONBLOCK);
    trap_return(call, fd < 0 ? -client->reply.error : trap_give(call, fd, -1, type & SOCK_CLOEXEC));
    sys_close(fd);
}

/* Containers forbid taking a descriptor from another process, so a new socket takes its place. */
static void serve_connect(struct client *client, const struct trapped *call,
                          const union socket_address *address)
{
    const char *about =
        task_text(client->arena, call->tid, descriptor_file(client->arena, "fdinfo", call));
    const char *line = strstr(about, "flags:");
    int flags = line ? (int)strtol(line + strlen("flags:"), NULL, 8) : 0;
    name_process(client, call);
    int fd = line ? network_socket(client, address->any.sa_family) : -1;
    if (fd >= 0 && fcntl(fd, F_SETFL, flags & O_NONBLOCK) == 0 && trap_is_waiting(call))
        network_connect(client, fd, address);
    int error = line ? client->reply.error : EBADF;
    if (!error || error == EINPROGRESS) {
        int given = trap_give(call, fd, (int)call->arguments[0], flags & O_CLOEXEC);
        error = given < 0 ? -given : error;
    }
    sys_close(fd);
    client_record_refusal(client);
    trap_return(call, -error);
}

static void note_server(struct arena *arena, const struct trapped *call)
{
    int socket = task_open(call->tid, descriptor_file(arena, "fd", call), O_PATH);
    servers_add(arena, socket, "");
    sys_close(socket);
}

union any_address {
    union socket_address ip;
    struct sockaddr_storage whole;
};

/* Returns its size, or 0. */
static size_t read_address(struct arena *arena, const struct trapped *call,
                           union any_address *address)
{
    struct memory memory = {arena, call->tid, call->word_size};
    size_t size = (uint32_t)call->arguments[2];
    size = size < sizeof *address ? size : sizeof *address;
    memory_read(&memory, call->arguments[1], address, size);
    return memory.error ? 0 : size;
}

static void handle_connect(struct client *client, const struct trapped *call)
{
    union any_address address = {.whole = {0}};
    size_t size = read_address(client->arena, call, &address);
    int family = address.ip.any.sa_family;
    bool is_ip = size >= sizeof address.ip.v4 && (family == AF_INET || family == AF_INET6);
    const struct lineage *lineage = &client->member.state.lineage;
    bool is_kept = client->member.is_known && guard_enforces(client->first_guard) &&
                   lineage->restriction.network == NETWORK_KEEPER;
    struct agent_process agent;
    if (agent_process_find(client, &agent) && !daemons_allow_connect(&agent, &address.ip.any, size))
        trap_answer(call, EACCES);
    else if (is_ip && is_kept && !(lineage->flags & LINEAGE_SHELL) &&
             task_has_our_network(call->tid))
        serve_connect(client, call, &address.ip);
    else
        trap_let_through(call);
}

static void handle_accept(struct client *client, const struct trapped *call)
{
    struct agent_process agent;
    if (agent_process_find(client, &agent))
        accept_for_agent(&agent, call);
    else
        trap_let_through(call);
}

void network_serve_trapped(struct arena *arena, const struct guard *guard,
                           const struct trapped *call)
{
    struct client client = {arena, guard};
    client_identify(&client, call->tid);
    bool is_known = client.member.is_known;
    struct lineage lineage = is_known ? client.member.state.lineage : (struct lineage){0};
    bool is_kept = guard_enforces(guard) && lineage.restriction.network == NETWORK_KEEPER;
    if (call->kind == TRAPPED_LISTEN && is_known && lineage.role == ROLE_COMMAND)
        note_server(arena, call);
    bool makes = call->kind == TRAPPED_SOCKET || call->kind == TRAPPED_FORBIDDEN;
    if ((makes && !is_known && guard_enforces(guard)) ||
        (call->kind == TRAPPED_FORBIDDEN && is_kept))
        trap_answer(call, EACCES);
    else if (call->kind == TRAPPED_SOCKET && is_kept)
        serve_socket(&client, call, &lineage);
    else if (call->kind == TRAPPED_CONNECT)
        handle_connect(&client, call);
    else if (call->kind == TRAPPED_ACCEPT)
        handle_accept(&client, call);
    else
        trap_let_through(call);
}

#include "tools/keeper/client.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "policy/base/digest.h"
#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/guard/report.h"
#include "tools/common/process_words.h"
#include "tools/keeper/task.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

static uint64_t own_network;

/* Both are of a fixed size. A clash costs a second record, or a line of explanation. */
static _Atomic uint64_t recorded[4096];
static struct {
    int pid;
    struct keeper_reply reply;
} refusals[64];
static pthread_mutex_t refusals_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t option_of(int fd, int name)
{
    uint64_t value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

void client_prepare(int socket)
{
    own_network = option_of(socket, SO_NETNS_COOKIE);
}

void client_identify(struct client *client, int pid)
{
    client->guard = guard_current(client->arena, client->first_guard);
    client->pid = pid;
    client->member = member_find(client->arena, pid);
    const struct policy *policy = &client->guard->policy;
    const struct process_state *state = &client->member.state;
    const struct grants *common = &policy_unit(policy)->for_all;
    snprintf(client->call, sizeof client->call, "%.15s", state->call ?: "");
    if (client->member.is_known)
        client->reach = reach_in_force(policy, &state->lineage.restriction);
    client->reach.flags |= common->flags & GRANT_LOCALHOST;
    slots_merge(&client->reach.items, &common->items);
}

bool client_of_request(struct client *client, int connection, const struct keeper_request *request)
{
    struct ucred peer = {0};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    client->uid = peer.uid;
    client_identify(client, peer.pid);
    if (*request->call)
        memcpy(client->call, request->call, sizeof client->call - 1);
    /* A socket of ours would let a command out of the sandbox that its agent has put it in. */
    bool leaves_sandbox = request->service >= KEEPER_FIRST_FOR_SOCKETS &&
                          option_of(connection, SO_NETNS_COOKIE) != own_network;
    if (!client->member.is_ours)
        client_refuse(client, REASON_KEEPER, "this process is not of its session");
    else if (leaves_sandbox)
        client_refuse(client, REASON_KEEPER, KEEPER_OTHER_NETWORK);
    return !client->reply.error;
}

void client_refuse(struct client *client, enum reason reason, const char *text)
{
    client->reply = (struct keeper_reply){EACCES, reason};
    snprintf(client->reply.text, sizeof client->reply.text, "%s", text);
}

struct attempt client_attempt(const struct client *client, const char *via)
{
    struct arena *arena = client->arena;
    struct task task;
    task_read(arena, client->pid, &task);
    return (struct attempt){
        .caller = CALLER_SUPERVISOR,
        .via = via,
        .path = task_link(arena, client->pid, "exe"),
        .argv = process_words(arena, (uint32_t)task_living(client->pid)),
        .viewpoint = task_viewpoint(arena, client->pid),
        .pid = (uint32_t)client->pid,
        .ppid = (uint32_t)task.ppid,
        .uid = task.uid,
    };
}

/* Returns 0, or the -errno of writing it. */
static int record_once(const struct client *client, enum reason reason, const char *detail)
{
    struct arena *arena = client->arena;
    struct process process = process_find(arena, (uint32_t)client->pid);
    const char *what =
        arena_format(arena, "%d %lu %u %s", client->pid, process.start, reason, detail);
    struct digest digest = digest_of(what, strlen(what));
    uint64_t key;
    memcpy(&key, &digest, sizeof key);
    _Atomic uint64_t *slot = &recorded[key % COUNT_OF(recorded)];
    if (atomic_exchange(slot, key) == key)
        return 0;
    struct attempt attempt = client_attempt(client, reason == REASON_ALLOWED ? "keeper" : "kernel");
    struct record record =
        guard_record_of(arena, client->guard, &attempt, decision_refusing(arena, reason, detail));
    record.extra[EXTRA_CALL] = *client->call ? client->call : NULL;
    if (reason == REASON_ALLOWED) {
        record.type = RECORD_CONNECTION;
        record.verdict = VERDICT_ALLOW;
    }
    int result = guard_append(arena, client->guard, &record);
    if (result < 0)
        *slot = 0;
    return result;
}

bool client_record_connection(const struct client *client, const struct destination *destination)
{
    return record_once(client, REASON_ALLOWED, destination_text(client->arena, destination)) == 0 ||
           !policy_setting(&client->guard->policy, SETTING_LOG_REQUIRED);
}

void client_record_refusal(const struct client *client)
{
    if (!client->reply.reason)
        return;
    record_once(client, (enum reason)client->reply.reason, client->reply.text);
    client_keep_refusal(client);
}

void client_keep_refusal(const struct client *client)
{
    size_t at = (size_t)client->pid % COUNT_OF(refusals);
    pthread_mutex_lock(&refusals_lock);
    refusals[at].pid = client->pid;
    refusals[at].reply = client->reply;
    pthread_mutex_unlock(&refusals_lock);
}

void client_recall_refusal(struct client *client)
{
    size_t at = (size_t)client->pid % COUNT_OF(refusals);
    pthread_mutex_lock(&refusals_lock);
    if (refusals[at].pid == client->pid)
        client->reply = refusals[at].reply;
    refusals[at].pid = 0;
    pthread_mutex_unlock(&refusals_lock);
}

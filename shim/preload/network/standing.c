#include "shim/preload/network/standing.h"

#include <errno.h>
#include <stdatomic.h>

#include "shim/keeper/client.h"
#include "shim/preload/current.h"
#include "shim/preload/refused/refused.h"
#include "shim/preload/runtime/scratch.h"

static void find_standing(struct arena *arena, void *context)
{
    const struct guard *guard = current_guard(arena);
    const struct lineage *own = &guard->process.lineage;
    bool is_kept = !guard->error && guard->session.keeper &&
                   (policy_axes(&guard->policy) & (CONFINE_NETWORK | CONFINE_SOCKETS));
    if (!guard->error)
        *(struct network_standing *)context = (struct network_standing){
            .is_known = true,
            .network = (uint8_t)own->restriction.network,
            .is_enforced = guard_enforces(guard),
            .is_supervised = (guard->session.flags & SESSION_SUPERVISED) != 0,
            .may_be_agent = guard->session.keeper && lineage_runs_agents_code(own),
            .serves = is_kept && own->role == ROLE_COMMAND,
            .serves_unix = policy_axes(&guard->policy) & CONFINE_SOCKETS,
            .confines_unix = own->restriction.flags & RESTRICTED_SOCKETS,
            .may_listen = !(own->restriction.flags & RESTRICTED_LOCALHOST),
        };
}

struct network_standing network_standing(void)
{
    static _Atomic struct network_standing known;
    struct network_standing standing = known;
    if (standing.is_known)
        return standing;
    int saved_errno = errno;
    ensure_loaded();
    scratch_run(find_standing, &standing);
    errno = saved_errno;
    known = standing;
    return standing;
}

struct errand {
    struct keeper_request *request;
    int given, *received;
    struct keeper_reply reply;
};

static void run_errand(struct arena *arena, void *context)
{
    struct errand *errand = context;
    errand->reply = keeper_call(arena, guard_current(arena, current_guard(arena)), errand->request,
                                errand->given, errand->received);
}

static const char *last_refusal(struct arena *arena, enum reason *reason)
{
    struct keeper_request request = {KEEPER_LAST_REFUSAL};
    struct keeper_reply reply = keeper_call(arena, current_guard(arena), &request, -1, NULL);
    *reason = (enum reason)reply.reason;
    return reply.reason && reply.reason != REASON_KEEPER ? arena_string(arena, reply.text) : NULL;
}

struct keeper_reply network_ask(struct keeper_request *request, int given, int *received)
{
    struct errand errand = {request, given, received, {ENOMEM}};
    scratch_run(run_errand, &errand);
    /* A server, or an audited program, has lost nothing by the keeper's absence. */
    bool is_agents = request->service == KEEPER_AGENT_CONNECTS ||
                     request->service == KEEPER_AGENT_ACCEPTED; /* the keeper records those */
    bool matters = request->service != KEEPER_LISTENING && !is_agents &&
                   (errand.reply.reason != REASON_KEEPER || network_standing().is_enforced);
    if (errand.reply.reason && matters)
        refused_note((enum reason)errand.reply.reason, errand.reply.text);
    if (errand.reply.is_proxy)
        refused_ask_at_exit(last_refusal);
    return errand.reply;
}

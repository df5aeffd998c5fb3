#include "tools/shimgate/allow/recent.h"

#include <stdlib.h>

#include "tools/common/tool.h"
#include "tools/shimgate/propose/rule.h"

enum {
    MOST_EXAMINED = 500
};

struct refusal {
    const struct event *event;
    const struct record *record;
};

struct refusals {
    struct refusal *items;
    size_t count;
};

static int newest_first(const void *a, const void *b)
{
    uint64_t first = ((const struct refusal *)a)->record->seq;
    uint64_t second = ((const struct refusal *)b)->record->seq;
    return (first < second) - (first > second);
}

static struct refusals gather(struct arena *arena, const struct history *history)
{
    struct refusals all = {0};
    for (size_t i = 0; i < history->count; i++) {
        const struct event *event = history->events[i];
        if (event->record.verdict != VERDICT_ALLOW && !record_is_kernels(&event->record))
            ARENA_PUSH(arena, all.items, all.count, ((struct refusal){event, &event->record}));
        for (size_t k = 0; k < event->refusal_count; k++)
            ARENA_PUSH(arena, all.items, all.count, ((struct refusal){event, &event->refusals[k]}));
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, newest_first);
    return all;
}

/* Where the ring does not have the workspace, the refusal's own folder has to tell. */
static bool belongs_to(const struct refusal *refusal, const char *workspace)
{
    const struct visit *visit = refusal->event->visit;
    return visit->workspace ? same_text(visit->workspace, workspace)
                            : path_beneath(refusal->record->cwd, workspace) != NULL;
}

/* Only an agent whose calls can be told apart is known to start anything for itself. */
static bool is_agents_own(const struct event *event)
{
    const struct record *parent = event->parent ? &event->parent->record : NULL;
    enum record_origin origin = event->record.origin;
    return (origin == ORIGIN_HOUSEKEEPING || (origin == ORIGIN_NONE && event->visit->has_calls)) &&
           parent && (parent->flags & RECORD_AGENT);
}

static bool says_the_same(const struct offer *a, const struct offer *b)
{
    bool same = a->count == b->count && same_text(a->obstacle, b->obstacle) &&
                (a->count || same_text(a->record->detail, b->record->detail));
    for (size_t i = 0; same && i < a->count; i++)
        same = equal(a->remedies[i].rule, b->remedies[i].rule);
    return same;
}

static void keep(struct recent *recent, const struct offer *offer)
{
    for (size_t i = 0; i < recent->count; i++)
        if (says_the_same(&recent->offers[i], offer))
            return;
    if (recent->count == MOST_OFFERS)
        recent->has_more = true;
    else
        recent->offers[recent->count++] = *offer;
}

/* A refusal is judged by the policy that its agent was given, unless --policy names another. */
struct agent_policy {
    const char *file;
    struct session_start start;
};

static const struct session_start *start_under(struct arena *arena, struct agent_policy *latest,
                                               struct session_request request, const char *file)
{
    if (!same_text(latest->file, file)) {
        request.policy = latest->file = file;
        latest->start = session_start(arena, &request);
    }
    return &latest->start;
}

struct recent recent_refusals(struct arena *arena, const struct history *history,
                              const struct session_start *start,
                              const struct session_request *request, bool only_last)
{
    struct recent recent = {0};
    struct refusals all = gather(arena, history);
    struct policy known = known_programs(arena);
    struct agent_policy latest = {0};
    struct session_request here = *request;
    here.workspace = start->session.workspace;
    size_t most = only_last ? 1 : MOST_EXAMINED;
    for (size_t i = 0; i < all.count && recent.refusals < most && !recent.has_more; i++) {
        const struct refusal *refusal = &all.items[i];
        const struct visit *visit = refusal->event->visit;
        if (!belongs_to(refusal, here.workspace)) {
            recent.elsewhere = recent.elsewhere ?: visit->workspace;
            continue;
        }
        if (only_last && is_agents_own(refusal->event))
            continue;
        recent.refusals++;
        const struct session_start *own = visit->policy && !request->policy
                                              ? start_under(arena, &latest, here, visit->policy)
                                              : start;
        struct offer offer = {refusal->record, .obstacle = own->error ?: own->no_rules};
        if (!offer.obstacle)
            offer = offer_for(arena, own, &known, refusal->event, refusal->record);
        offer.is_agents_own = is_agents_own(refusal->event);
        if (offer.count || offer.obstacle)
            keep(&recent, &offer);
    }
    return recent;
}

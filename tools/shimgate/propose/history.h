/* The decisions of a ring, as a tree of the programs that started each other. */
#pragma once

#include "policy/judge/judge.h"
#include "shim/ring/record.h"

/* One agent start. */
struct visit {
    const char *cwd;                /* where its agent began */
    const char *workspace, *policy; /* as its start has them */
    bool has_calls;
    struct session session;
};

struct event {
    struct record record;
    struct visit *visit;
    /* NULL where a process that left no record, such as a subshell, lies between. */
    const struct event *parent;
    bool in_place;           /* it replaced its parent */
    struct record *refusals; /* what confinement refused it, or would have, as it ran */
    size_t refusal_count;

    /* What the latest replay made of it. */
    struct lineage lineage;
    const char *owner; /* the nearest program that is more than a shell or a wrapper */
    bool refused;      /* it, or an ancestor, would never have started */
};

struct history {
    bool of_enforced; /* set first: take the records of enforcing policies, not those of audits */
    struct event **events;
    struct visit **visits;
    size_t count, visit_count;
    uint64_t lost, truncated, enforced;
};

/* `session` is the start of an id, or NULL for all. Returns 0, or -errno for ring_error_text. */
int history_read(struct arena *arena, struct history *history, const char *ring,
                 const char *session);

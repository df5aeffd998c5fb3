/* What a command's `grant credential` and `grant request` say of one destination. */
#pragma once

#include "policy/judge/judge.h"
#include "policy/pattern/opening.h"

/* Steps through the items of both grants. Start with `slot` at 0. */
bool openings_next(const struct judge *judge, const struct slots *items, unsigned *slot,
                   struct opening *opening);

bool openings_exist(const struct policy *policy, const struct slots *items);

/* Adds to `into` the items of both grants that are among `items`. */
void openings_merge(const struct policy *policy, struct slots *into, const struct slots *items);

struct opened {
    bool is_read;    /* one of them opens it, so the keeper reads its requests */
    bool is_limited; /* a `grant request` names its host, on whatever port */
};

struct opened openings_of(const struct judge *judge, const struct slots *items,
                          const struct destination *wanted);

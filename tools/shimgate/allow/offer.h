/* What would let one refusal through. */
#pragma once

#include "shim/session/session.h"
#include "tools/shimgate/propose/history.h"

/* One rule. All of its text is safe to print. */
struct remedy {
    const char *rule, *gives;        /* `gives` says in a sentence what the rule gives away */
    const char *wider, *wider_gives; /* the next step up, or NULL */
    const char *lifts;               /* the deny rule that it overrules, or NULL */
};

struct offer {
    const struct record *record;
    const struct session *session; /* whose workspace is to keep the rules */
    struct remedy *remedies;
    size_t count;
    bool is_agents_own;   /* the agent started it for itself, and not for the model */
    const char *obstacle; /* why some or all of it would stay refused, or NULL */
};

/* `event` is the refusal itself or, for one of the kernel's, the start of the program. `start` is
 * the agent's policy as it now reads. There is neither remedy nor obstacle if that allows it. */
struct offer offer_for(struct arena *arena, const struct session_start *start,
                       const struct policy *known, const struct event *event,
                       const struct record *record);

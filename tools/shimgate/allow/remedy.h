/* Turns one refusing decision into one rule. */
#pragma once

#include "tools/shimgate/allow/offer.h"

struct refused {
    const struct judge *judge;
    const struct policy *known;
    const struct decision *decision;
    struct command command;    /* no words for what a shell does itself */
    const struct event *above; /* the nearest start that it comes from, or NULL if none is known */
    bool is_agents_connection; /* under `confine agent-network` */
};

/* Returns NULL, or why no rule would help. */
const char *remedy_for(const struct refused *refused, struct remedy *remedy);

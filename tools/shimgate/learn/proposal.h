/* The policy being learned. Every word given to it is already policy text, quoted. */
#pragma once

#include "policy/base/table.h"
#include "policy/base/text.h"
#include "tools/shimgate/propose/naming.h"

#define OPEN_CLIENTS "Narrow these, which may send, change or delete anything on a server:"

/* A set of strings; NULL is the empty one. */
struct phrase {
    const char *text;
    UT_hash_handle hh;
};

/* All that is allowed of one program. */
struct permit {
    const char *subject;
    struct phrase *subcommands, *owners, *grants;
    struct phrase *beginnings; /* of subcommands whose next word only run time knows */
    bool any_arguments, no_arguments, any_owner, is_client;
    bool was_refused; /* otherwise the rule is there only for its grants */
    UT_hash_handle hh;
};

struct proposal {
    struct arena *arena;
    const char *base; /* the policy that it only adds to, as `include` would name it; or NULL */
    struct permit *permits;
    struct phrase *grants_for_all, *left_out;
    const char *open_clients;               /* those that proposal_text warned of, or NULL */
    struct phrase *all_owners, *all_grants; /* counted against the language's limits */
    bool confines, confines_network, has_agents;
    size_t changes;
};

struct permit *proposal_allow(struct proposal *proposal, const struct use *use);

/* `grant` is what follows the keyword. With no permit, it is for every command. */
void proposal_grant(struct proposal *proposal, struct permit *permit, const char *grant);

/* Adds a comment. This text alone may be anything. */
void proposal_leave_out(struct proposal *proposal, const char *what);

/* render.c */
const char *proposal_text(struct proposal *proposal);

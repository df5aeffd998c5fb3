#include "tools/shimgate/learn/proposal.h"

#include "policy/image/image.h"
#include "tools/shimgate/rule_text.h"

enum {
    MOST_OWNERS = 4
};

static struct phrase *find(struct phrase *set, const char *text)
{
    struct phrase *phrase;
    HASH_FIND_STR(set, text, phrase);
    return phrase;
}

/* Returns whether it is new. */
static bool add(struct arena *arena, struct phrase **set, const char *text)
{
    if (find(*set, text))
        return false;
    struct phrase *phrase = ARENA_NEW(arena, struct phrase, 1);
    phrase->text = arena_string(arena, text);
    HASH_ADD_KEYPTR(hh, *set, phrase->text, strlen(text), phrase);
    return true;
}

/* False if a policy could not name one more of these. */
static bool take_slot(struct arena *arena, struct phrase **taken, const char *text)
{
    return find(*taken, text) || (HASH_COUNT(*taken) < SLOTS_PER_IMAGE && add(arena, taken, text));
}

static void set(struct proposal *proposal, bool *flag)
{
    proposal->changes += !*flag;
    *flag = true;
}

struct permit *proposal_allow(struct proposal *proposal, const struct use *use)
{
    struct arena *arena = proposal->arena;
    struct permit *permit;
    HASH_FIND_STR(proposal->permits, use->subject, permit);
    if (!permit) {
        permit = ARENA_NEW(arena, struct permit, 1);
        permit->subject = arena_string(arena, use->subject);
        HASH_ADD_KEYPTR(hh, proposal->permits, permit->subject, strlen(permit->subject), permit);
        proposal->changes++;
    }
    permit->is_client |= use->is_client;
    if (use->subcommand && *use->subcommand)
        proposal->changes += add(arena, use->undecided ? &permit->beginnings : &permit->subcommands,
                                 use->subcommand);
    else if (!use->undecided)
        set(proposal, use->subcommand ? &permit->no_arguments : &permit->any_arguments);
    if (use->owner && take_slot(arena, &proposal->all_owners, use->owner))
        proposal->changes += add(arena, &permit->owners, use->owner);
    else
        set(proposal, &permit->any_owner);
    if (HASH_COUNT(permit->owners) > MOST_OWNERS)
        set(proposal, &permit->any_owner);
    return permit;
}

void proposal_grant(struct proposal *proposal, struct permit *permit, const char *grant)
{
    if (!find(proposal->grants_for_all, grant) &&
        take_slot(proposal->arena, &proposal->all_grants, grant))
        proposal->changes +=
            add(proposal->arena, permit ? &permit->grants : &proposal->grants_for_all, grant);
}

void proposal_leave_out(struct proposal *proposal, const char *what)
{
    add(proposal->arena, &proposal->left_out, visible_text(proposal->arena, what));
}

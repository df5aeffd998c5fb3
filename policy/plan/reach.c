#include "policy/plan/reach.h"

struct grants reach_in_force(const struct policy *policy, const struct restriction *restriction)
{
    struct grants reach = {0};
    if (restriction->network != NETWORK_KEEPER)
        return reach;
    reach.flags = restriction->flags & RESTRICTED_LOCALHOST ? 0 : GRANT_LOCALHOST;
    for (unsigned slot = 0; policy_next_item(policy, &restriction->items, ITEM_CONNECT, &slot);)
        slots_add(&reach.items, slot - 1);
    return reach;
}

bool reach_next(const struct policy *policy, const struct grants *grants, unsigned *slot,
                struct destination *destination)
{
    const struct word *word = policy_next_item(policy, &grants->items, ITEM_CONNECT, slot);
    return word && !destination_read(word_text(word), destination);
}

bool reach_covers(const struct policy *policy, const struct grants *grants,
                  const struct destination *wanted)
{
    struct destination granted;
    for (unsigned slot = 0; reach_next(policy, grants, &slot, &granted);)
        if (destination_covers(&granted, wanted))
            return true;
    return false;
}

bool reach_has_destinations(const struct policy *policy, const struct grants *grants)
{
    return policy_next_item(policy, &grants->items, ITEM_CONNECT, &(unsigned){0});
}

bool reach_is_remote(const struct policy *policy, const struct grants *grants)
{
    struct destination granted;
    for (unsigned slot = 0; reach_next(policy, grants, &slot, &granted);)
        if (granted.kind != HOST_LOOPBACK)
            return true;
    return false;
}

bool reach_is_special(const struct policy *policy, const struct grants *reach)
{
    const struct grants *common = &policy_unit(policy)->for_all;
    uint64_t beyond = reach->flags & ~common->flags;
    for (size_t i = 0; i < COUNT_OF(reach->items.words); i++)
        beyond |= reach->items.words[i] & ~common->items.words[i];
    return beyond;
}

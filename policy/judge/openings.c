#include "policy/judge/openings.h"

static const struct word *next_item(const struct policy *policy, const struct slots *items,
                                    unsigned *slot)
{
    if (!policy_setting(policy, SETTING_READS_REQUESTS))
        return NULL;
    unsigned credential_end = *slot, request_end = *slot;
    const struct word *credential =
        policy_next_item(policy, items, ITEM_CREDENTIAL, &credential_end);
    const struct word *request = policy_next_item(policy, items, ITEM_REQUEST, &request_end);
    bool takes_request = request && (!credential || request_end < credential_end);
    *slot = takes_request ? request_end : credential_end;
    return takes_request ? request : credential;
}

bool openings_next(const struct judge *judge, const struct slots *items, unsigned *slot,
                   struct opening *opening)
{
    const struct word *word = next_item(&judge->policy, items, slot);
    return word && !opening_read(judge->arena, word_text(word), opening);
}

bool openings_exist(const struct policy *policy, const struct slots *items)
{
    return next_item(policy, items, &(unsigned){0});
}

void openings_merge(const struct policy *policy, struct slots *into, const struct slots *items)
{
    for (unsigned slot = 0; next_item(policy, items, &slot);)
        slots_add(into, slot - 1);
}

struct opened openings_of(const struct judge *judge, const struct slots *items,
                          const struct destination *wanted)
{
    struct destination host = *wanted;
    host.port = 0;
    bool has_credential = false, has_request = false, is_limited = false;
    struct opening opening;
    for (unsigned slot = 0; openings_next(judge, items, &slot, &opening);) {
        bool covers = destination_covers(&opening.destination, wanted);
        has_credential |= covers && !opening.path;
        has_request |= covers && opening.path;
        is_limited |= opening.path && destination_covers(&opening.destination, &host);
    }
    return (struct opened){.is_read = is_limited ? has_request : has_credential,
                           .is_limited = is_limited};
}

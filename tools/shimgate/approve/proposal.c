#include "tools/shimgate/approve/proposal.h"

#include "policy/base/vector.h"
#include "tools/shimgate/propose/rule.h"
#include "tools/shimgate/rule_text.h"

static struct command_rule rule_for(struct arena *arena, const struct policy *known,
                                    const struct link *link)
{
    const char *program = link->trusted_name ?: link->path;
    if (link->path && (link->flags & LINK_TEXT_ONLY))
        return (struct command_rule){.shortfall = "a rule cannot name what feeds a command"};
    return rule_for_command(arena, known,
                            &(struct rule_request){program ? rule_literal(arena, program) : NULL,
                                                   link->path, link->words, link->count,
                                                   link->narrowness});
}

static void add_once(struct vector *rules, const char *rule)
{
    for (size_t i = 0; i < rules->count; i++)
        if (equal(rules->items[i], rule))
            return;
    vector_add(rules, rule);
}

struct standing_rules propose_rules(struct arena *arena, const struct question *question)
{
    struct vector rules = {arena};
    const char *shortfall = question->session_flags & SESSION_LOCKED ? "the policy is locked"
                            : !question->policy_file
                                ? "the agent has no policy file, and no home for one"
                                : NULL;
    if (shortfall)
        return (struct standing_rules){vector_end(&rules, NULL), shortfall};
    struct policy known = known_programs(arena);
    for (size_t i = 0; i < question->link_count; i++) {
        struct command_rule rule = rule_for(arena, &known, &question->links[i]);
        if (rule.shortfall)
            shortfall = rule.shortfall;
        else
            add_once(&rules, command_rule_text(arena, &rule, true));
    }
    return (struct standing_rules){vector_end(&rules, NULL), shortfall};
}

#include "tools/shimgate/approve/proposal.h"

#include <string.h>

#include "policy/judge/judge.h"
#include "policy/language/compile.h"
#include "tools/shimgate/category.h"
#include "tools/shimgate/rule_text.h"

enum {
    LONGEST_RULE = 1000
};

/* Kinds of program whose first word is a subcommand, and those that run whatever they are given. */
#define HAS_SUBCOMMANDS "vcs package-manager build infrastructure"
#define RUNS_ANYTHING "interpreter shell wrapper debugger"

static bool is_subcommand(const struct link *link, size_t at)
{
    const char *word = at < link->count && !link->words[at].flags ? link->words[at].text : "";
    return *word >= 'a' && *word <= 'z' &&
           !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789-")] &&
           !is_one_of(word, "run run-script exec x dlx tool shell config submodule bisect");
}

/* How many arguments the rule names, leaving the rest free; or 0 if it must be exact. */
static size_t leading_words(struct arena *arena, const struct policy *known,
                            const struct link *link, const char *category)
{
    if (is_one_of(category, RUNS_ANYTHING) || link->narrowness >= link->count)
        return 0;
    size_t wanted = link->narrowness ? link->narrowness : is_one_of(category, HAS_SUBCOMMANDS);
    if (!link->narrowness && wanted && is_subcommand(link, 1) &&
        subcommand_has_levels(arena, known, path_name(link->words->text), link->words[1].text)) {
        /* After an option, or a word that only run time knows, the next level may yet come. */
        wanted += link->count > 2;
        while (is_subcommand(link, wanted + 1))
            wanted++;
    }
    for (size_t at = 1; at <= wanted; at++)
        if (!is_subcommand(link, at))
            return 0;
    return wanted;
}

/* Whether it is given something to run, other than whatever its input may bring. */
static bool has_operand(const struct link *link)
{
    for (size_t at = 1; at < link->count; at++) {
        const char *word = link->words[at].text;
        if (is_one_of(word, "- -s -i") || starts_with(word, "/dev/") || starts_with(word, "/proc/"))
            return false;
        if (*word != '-')
            return true;
    }
    return false;
}

static const char *category_in(struct arena *arena, const struct policy *policy,
                               const struct link *link)
{
    const char *category = category_of(arena, policy, path_name(link->words->text));
    if (!category && link->path)
        category = category_of(arena, policy, path_name(link->path));
    return category ? category : "unknown";
}

/* Returns why there is no rule, or NULL. */
static const char *propose(struct arena *arena, const struct policy *policy,
                           const struct link *link, struct standing_rule *rule)
{
    const char *program = link->trusted_name ? link->trusted_name : link->path;
    const char *category = category_in(arena, policy, link);
    if (link->path && (link->flags & LINK_TEXT_ONLY))
        return "a rule cannot name what feeds a command";
    if (!program || starts_with(program, "/proc/") || starts_with(program, "/memfd:"))
        return "the program has no lasting name";
    if (is_one_of(category, RUNS_ANYTHING) && !has_operand(link))
        return "a rule for a bare interpreter or shell would allow anything";
    size_t leading = leading_words(arena, policy, link, category);
    struct text line = {.arena = arena};
    text_format(&line, "allow %s", rule_literal(arena, program));
    for (size_t at = 1; at < (leading ? leading + 1 : link->count); at++) {
        if (link->words[at].flags)
            return "only run time can tell the arguments";
        text_format(&line, " %s", rule_literal(arena, link->words[at].text));
    }
    *rule = (struct standing_rule){line.bytes, !leading};
    return line.length > LONGEST_RULE ? "the command is too long for a rule" : NULL;
}

static bool is_listed(const struct standing_rules *list, const struct standing_rule *rule)
{
    for (size_t i = 0; i < list->count; i++)
        if (equal(list->rules[i].line, rule->line) && list->rules[i].is_exact == rule->is_exact)
            return true;
    return false;
}

struct standing_rules propose_rules(struct arena *arena, const struct question *question)
{
    struct standing_rules list = {0};
    if (question->session_flags & SESSION_LOCKED)
        return (struct standing_rules){.shortfall = "the policy is locked"};
    if (!question->policy_file)
        return (struct standing_rules){.shortfall =
                                           "the agent has no policy file, and no home for one"};
    struct policy_source source = {"known", "include @default", strlen("include @default")};
    struct compiled_policy known =
        policy_compile(arena, builtin_presets(), &source, &(struct compile_options){0});
    for (size_t i = 0; i < question->link_count; i++) {
        struct standing_rule rule;
        const char *shortfall = propose(arena, &known.policy, &question->links[i], &rule);
        if (shortfall)
            list.shortfall = shortfall;
        else if (!is_listed(&list, &rule))
            ARENA_PUSH(arena, list.rules, list.count, rule);
    }
    return list;
}

const char *standing_rule_text(struct arena *arena, const struct standing_rule *rule,
                               const char *indent, const char *newline)
{
    struct text text = {.arena = arena};
    text_format(&text, "%s%s%s", indent, rule->line, newline);
    if (rule->is_exact)
        text_format(&text, "%s    exactly%s", indent, newline);
    text_format(&text, "%s    approved%s", indent, newline);
    return text.bytes;
}

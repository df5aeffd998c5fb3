#include "policy/judge/wrapper.h"

#include <string.h>

#include "policy/base/text.h"
#include "policy/judge/rules.h"
#include "policy/shell/invocation.h"

void wrapper_choose(const struct judge *judge, struct decision *decision)
{
    bool has_string = decision_shell_string(decision), is_known = false;
    /* A shell with no string may be reading the model's commands from its input. */
    if (!has_string && (decision->child.flags & LINEAGE_SHELL) && !decision->is_script)
        return;
    const struct invocation *invocation = decision->invocation;
    const struct statement *first = NULL;
    struct candidates rules = policy_rules_of_kind(judge->arena, &judge->policy, STATEMENT_WRAPPER);
    for (size_t i = 0; i < rules.count; i++) {
        const struct statement *rule = rules.statements[i];
        if (!rule_is_in_scope(judge, rule, invocation))
            continue;
        is_known |= !!statement_clause(rule, CLAUSE_FROM);
        if (has_string && statement_precedes(rule, first) &&
            rule_patterns_hold(judge, rule, invocation->words, invocation->count) == YES)
            first = rule;
    }
    if (!has_string || (first && statement_clause(first, CLAUSE_LITERALS)->value == WRAPPER_NONE)) {
        if (is_known && decision->child.role == ROLE_COMMAND)
            decision->child.flags |= LINEAGE_HOUSEKEEPING;
        return;
    }
    decision->child.flags |= LINEAGE_CALL;
    decision->child.wrapper = statement_reference(first);
    decision->model =
        wrapper_find_command(judge, &decision->child, decision_shell_string(decision));
}

static bool evaluates(const struct shell_command *command)
{
    return command->word_count > 1 && is_one_of(command->words[0].text, "eval exec");
}

/* The text in `eval TEXT` or `exec SHELL -c TEXT`, or NULL. */
static const char *evaluated_text(const struct shell_command *command)
{
    const struct shell_word *words = command->words;
    const struct shell_word *text =
        equal(words[0].text, "exec") ? shell_invocation(words + 2, command->word_count - 2).string
        : command->word_count == 2   ? &words[1]
                                     : NULL;
    return text && !(text->flags & WORD_DYNAMIC) ? text->text : NULL;
}

static void find_evaluated(struct arena *arena, enum shell_dialect dialect,
                           struct model_command *found)
{
    struct shell_script script =
        shell_read_on_own_stack(arena, &(struct shell_source){found->text, found->end, dialect});
    const struct shell_command *last = NULL;
    for (const struct shell_command *command = script.commands; command; command = command->next)
        last = evaluates(command) ? command : last;
    const char *text = last && script.status == SHELL_OK ? evaluated_text(last) : NULL;
    if (text)
        *found = (struct model_command){found->string, text, last->offset, last->offset + 1};
}

/* The first opening and the last closing are the wrapper's, whatever the model puts between. */
static void find_between(struct arena *arena, const struct word *marks, struct model_command *found)
{
    const char *string = found->text, *start = strstr(string, word_text(&marks[0])), *end = NULL;
    if (!start)
        return;
    start += strlen(word_text(&marks[0]));
    for (const char *at = start; (at = strstr(at, word_text(&marks[1]))); at++)
        end = at;
    if (end)
        *found = (struct model_command){string, arena_copy(arena, start, (size_t)(end - start)),
                                        (size_t)(start - string), (size_t)(end - string)};
}

struct model_command wrapper_find_command(const struct judge *judge, const struct lineage *shell,
                                          const char *string)
{
    struct model_command found = {string, shell->flags & LINEAGE_CALL ? string : NULL, 0,
                                  strlen(string)};
    const struct statement *rule = policy_statement(&judge->policy, shell->wrapper);
    const struct clause *form = rule && found.text ? statement_clause(rule, CLAUSE_LITERALS) : NULL;
    if (form && form->value == WRAPPER_EVALUATED)
        find_evaluated(judge->arena, shell->dialect, &found);
    else if (form && form->value == WRAPPER_BETWEEN)
        find_between(judge->arena, follow(&form->words), &found);
    return found;
}

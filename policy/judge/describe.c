/* Finding the statements about a call, and what the `program` blocks say of its arguments. */
#include <string.h>

#include "policy/base/text.h"
#include "policy/judge/call.h"

void call_find_candidates(const struct judge *judge, struct call *call)
{
    for (size_t i = 0; i < call->name_count; i++)
        policy_find(judge->arena, &judge->policy, SPACE_NAME, ANCHOR_NONE, call->names[i].text,
                    strlen(call->names[i].text), &call->candidates);
    find_by_path(judge, SPACE_PROGRAM_PATH, call->path, &call->candidates);
}

/* NULL stands for any subcommand. */
static void find_under(const struct judge *judge, struct call *call, const char *subcommand)
{
    for (size_t i = 0; i < call->name_count; i++)
        policy_find_subcommand(judge->arena, &judge->policy, ANCHOR_NONE, call->names[i].text,
                               subcommand, &call->candidates);
    for (enum anchor anchor = ANCHOR_NONE; anchor < ANCHOR_COUNT; anchor++) {
        const char *rest = after_anchor(judge, anchor, call->path);
        if (rest)
            policy_find_subcommand(judge->arena, &judge->policy, anchor, rest, subcommand,
                                   &call->candidates);
    }
}

static void find_by_subcommand(const struct judge *judge, struct call *call)
{
    enum {
        MOST_GUESSES = 16
    };
    for (size_t i = 0, guesses = 0; i < call->count; i++) {
        const struct argument *argument = &call->arguments[i];
        const struct shell_word *word = &call->words[i];
        if (argument->role != TOKEN_OPERAND && (i > 0 || *word->text == '-'))
            continue;
        bool unknown = word->flags || ++guesses > MOST_GUESSES;
        find_under(judge, call, unknown ? NULL : word->text);
        if (unknown || (argument->role == TOKEN_OPERAND && !argument->perhaps_value))
            return;
    }
}

bool block_describes(const struct judge *judge, const struct statement *statement,
                     const struct call *call)
{
    if (statement->kind != STATEMENT_PROGRAM)
        return false;
    /* A link's name must not lend a trusted program the manners of another. */
    enum name_source best = NAME_FILE;
    for (size_t i = 0; i < call->name_count; i++)
        best = call->names[i].source > best ? call->names[i].source : best;
    return clause_names(judge, &statement->clauses[0], call, best);
}

static bool is_listed(const struct call *call, const struct statement *statement)
{
    for (size_t i = 0; i < call->block_count; i++)
        if (call->blocks[i].statement == statement)
            return true;
    return false;
}

/* Adds the blocks that have that many words. Returns whether some block has more. */
static bool add_blocks(const struct judge *judge, struct call *call, size_t word_count)
{
    bool has_longer = false;
    for (size_t i = 0; i < call->candidates.count; i++) {
        struct block block = {.statement = call->candidates.statements[i], .applies = YES};
        if (block.statement->kind != STATEMENT_PROGRAM)
            continue;
        size_t words = statement_word_count(block.statement);
        has_longer |= words > word_count;
        if (words != word_count || !block_describes(judge, block.statement, call) ||
            is_listed(call, block.statement) ||
            (words && call_starts_with(judge, call, block.statement, &block.end) != YES))
            continue;
        ARENA_PUSH(judge->arena, call->blocks, call->block_count, block);
        FOR_EACH_CLAUSE (clause, block.statement) {
            unsigned style = clause->kind == CLAUSE_STYLE   ? clause->value
                             : clause->kind == CLAUSE_WRAPS ? STYLE_ORDERED
                                                            : 0;
            call->style |= style;
            if ((style & STYLE_ORDERED) && block.end > call->ordered_from)
                call->ordered_from = block.end;
        }
    }
    return has_longer;
}

static enum certainty conditions_hold(const struct judge *judge, const struct call *call,
                                      const struct statement *block, enum reading_width width)
{
    enum certainty holds = YES;
    FOR_EACH_CLAUSE (clause, block) {
        if (clause->kind == CLAUSE_WITH)
            holds = both(holds, call_has_any(judge, call, clause, width));
        if (clause->kind == CLAUSE_WITHOUT)
            holds = both(holds, opposite(call_has_any(judge, call, clause, other_width(width))));
    }
    return holds;
}

static size_t wrapped_start(const struct call *call, size_t at)
{
    uint32_t skipped = call->wraps->value >> WRAPS_SKIP_SHIFT;
    for (; at < call->count; at++) {
        const struct shell_word *word = &call->words[at];
        bool assignment = (call->wraps->value & WRAPS_ASSIGNMENTS) &&
                          (memchr(word->text, '=', word->known) || equal(word->text, "-"));
        if (call->arguments[at].role == TOKEN_OPERAND && !call->arguments[at].likely_value &&
            !assignment && skipped-- == 0)
            break;
    }
    return at;
}

void call_describe(const struct judge *judge, struct call *call)
{
    add_blocks(judge, call, 0);
    call_parse(judge, call);
    find_by_subcommand(judge, call);
    /* The options that "git config" declares decide which words follow it. */
    bool has_longer = true;
    for (size_t words = 1; has_longer && words <= call->count; words++) {
        size_t before = call->block_count;
        has_longer = add_blocks(judge, call, words);
        if (call->block_count > before)
            call_parse(judge, call);
    }
    call->own_count = call->count;
    for (size_t i = 0; i < call->block_count; i++) {
        struct block *block = &call->blocks[i];
        block->applies = conditions_hold(judge, call, block->statement, WIDE);
        block->doubtful = block->applies && !conditions_hold(judge, call, block->statement, NARROW);
        const struct clause *wraps = statement_clause(block->statement, CLAUSE_WRAPS);
        if (wraps && block->applies) {
            call->wraps = wraps;
            call->own_count = wrapped_start(call, block->end);
        }
    }
}

const struct clause *call_clause(const struct call *call, enum clause_kind kind)
{
    for (size_t i = 0; i < call->block_count; i++) {
        const struct clause *clause = statement_clause(call->blocks[i].statement, kind);
        if (clause && call->blocks[i].applies)
            return clause;
    }
    return NULL;
}

bool option_means(const struct judge *judge, const struct call *call, const struct option *option,
                  enum meaning meaning)
{
    for (size_t i = 0; i < call->block_count && option->index < call->own_count; i++)
        FOR_EACH_CLAUSE (clause, call->blocks[i].statement)
            if (clause->kind == CLAUSE_MEANS && (clause->value & meaning) &&
                call->blocks[i].applies && option_is_any(judge, call, option, clause, WIDE))
                return true;
    return false;
}

bool call_has_category(const struct call *call, const char *category)
{
    for (size_t i = 0; i < call->block_count; i++) {
        const char *own = statement_text(call->blocks[i].statement, CLAUSE_CATEGORY);
        if (own && call->blocks[i].applies && equal(own, category))
            return true;
    }
    return false;
}

/* Why an allow rule with the right words did not match, in words for the model. */
#include <string.h>

#include "policy/base/text.h"
#include "policy/judge/match.h"

enum {
    LONGEST_LISTING = 100
};

static const char *listing(struct arena *arena, const struct clause *clause)
{
    struct text words = {.arena = arena};
    FOR_EACH_WORD (word, clause) {
        if (words.length > LONGEST_LISTING)
            return arena_format(arena, "%s ...", words.bytes);
        text_format(&words, "%s%s", words.length ? " " : "", word_text(word));
    }
    return text_string(&words);
}

/* The option that a `without` or an `only` refuses, or NULL. */
static const char *excluded_option(const struct match *match)
{
    if (match->failed->kind != CLAUSE_WITHOUT)
        return match->other;
    FOR_EACH_WORD (word, match->failed) {
        const char *text = word_text(word);
        if (*text == '-' && text[1] &&
            invocation_has_option(match->judge, match->invocation, word, WIDE) == YES)
            return text;
    }
    return NULL;
}

static const char *demand(const struct match *match)
{
    struct arena *arena = match->judge->arena;
    const struct clause *clause = match->failed;
    switch (clause->kind) {
    case CLAUSE_EXACTLY:
        return "takes no further arguments (`exactly`)";
    case CLAUSE_OPERANDS:
        return arena_format(arena, "takes at most %u further operands (`operands`)", clause->value);
    case CLAUSE_WITH:
        return arena_format(arena, "needs one of %s (`with`)%s", listing(arena, clause),
                            invocation_has_any(match->judge, match->invocation, clause, WIDE) == YES
                                ? ", written in full and ahead of options that might take it as "
                                  "their value"
                                : "");
    case CLAUSE_WITHOUT:
        return arena_format(arena, "excludes %s (`without`)", listing(arena, clause));
    case CLAUSE_MATCHING:
        return "needs an argument that fits its pattern (`matching`)";
    case CLAUSE_NOT_MATCHING:
        return "excludes one of these arguments by a pattern (`not-matching`)";
    case CLAUSE_SCRIPT:
        return "needs a script among the arguments, in a form that it lists (`script`)";
    case CLAUSE_IF_CONFINED:
        return "applies only where the command's network is confined (`if-confined`)";
    case CLAUSE_INSIDE_WORKSPACE:
        return "applies only in the workspace and to its files (`inside-workspace`)";
    case CLAUSE_OUTSIDE_WORKSPACE:
        return "applies only to files outside the workspace (`outside-workspace`)";
    default:
        return "applies only when certain files are written (`writing`)";
    }
}

const char *advise_on(const struct match *match)
{
    struct text advice = {.arena = match->judge->arena};
    const char *origin = statement_origin(advice.arena, match->rule);
    const char *option = excluded_option(match);
    const char *because = statement_text(match->rule, CLAUSE_BECAUSE);
    if (option)
        text_format(&advice, "Leave out %.*s, which the rule at %s excludes (`%s`).",
                    (int)strnlen(option, LONGEST_LISTING), option, origin,
                    match->other ? "only" : "without");
    else
        text_format(&advice, "The rule at %s %s.", origin, demand(match));
    if (because && *because)
        text_format(&advice, " %s%s", because,
                    strchr(".!?", because[strlen(because) - 1]) ? "" : ".");
    return advice.bytes;
}

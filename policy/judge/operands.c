/* Which of a call's arguments name files, according to its `program` blocks. */
#include <string.h>
#include <sys/stat.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/targets.h"

static unsigned mode_of(const struct judge *judge, const char *path)
{
    struct statx status;
    sys_stat(AT_FDCWD, path_locate(judge->arena, &judge->viewpoint, path), AT_SYMLINK_NOFOLLOW,
             &status);
    return status.stx_mode;
}

/* The link in /proc/self/fd that the path ends in, or NULL. */
static const char *descriptor_link(const struct resolution *place)
{
    for (size_t i = 0; i <= place->link_count; i++) {
        const char *link = i < place->link_count ? place->links[i] : place->path;
        const char *number = path_beneath(link, "/proc/self/fd");
        if (number && *number && !strchr(number + 1, '/'))
            return link;
    }
    return NULL;
}

struct target target_of(const struct judge *judge, const struct shell_word *word,
                        enum path_last last)
{
    struct arena *arena = judge->arena;
    const char *text = word->text, *cwd = judge->viewpoint.cwd;
    struct target target = {.shown = text, .is_meant = YES, .inexact = word->flags};
    if (word->flags & WORD_DYNAMIC) {
        char *known = arena_copy(arena, text, word->known);
        if (!strchr(known, '/'))
            return target;
        text = path_join(arena, path_folder(arena, known), "*");
        target.only_folder = true;
    }
    if (*text != '/' && !cwd) {
        target.inexact = judge->from_text;
        return target;
    }
    struct resolution place = path_resolve(arena, &judge->viewpoint, text, last);
    target.path = place.path;
    target.written = path_tidy(arena, *text == '/' ? text : path_join(arena, cwd, text));
    const char *link = descriptor_link(&place);
    /* Reopening a descriptor that is only readable would be a way to write to any file. */
    target.own_descriptor = link && (judge->from_text || (mode_of(judge, link) & S_IWUSR));
    /* A pipe or a deleted file has no name but its link in /proc. */
    const char *last_link = place.link_count ? place.links[place.link_count - 1] : NULL;
    bool is_nameless = !place.exists && path_beneath(last_link, "/proc");
    target.opens_as = link ? link : is_nameless ? last_link : place.path;
    if (place.path && !target.only_folder)
        target.shown = place.path;
    return target;
}

const struct judge *call_folder(const struct judge *judge, const struct call *call)
{
    const struct clause *chdir = call_clause(call, CLAUSE_CHDIR);
    for (size_t i = 0; chdir && i < call->option_count; i++) {
        const struct option *option = &call->options[i];
        FOR_EACH_WORD (word, chdir) {
            if (!option->value.text || option->value_guessed ||
                !option_is(judge, call, option, word, NARROW))
                continue;
            struct judge *moved = ARENA_NEW(judge->arena, struct judge, 1);
            *moved = *judge;
            moved->viewpoint.cwd =
                option->value.flags ? NULL : target_of(judge, &option->value, FOLLOW_LAST).path;
            moved->viewpoint.imagined = true;
            judge = moved;
        }
    }
    return judge;
}

/* Collects targets for one block. */
struct collector {
    const struct judge *judge;
    const struct call *call;
    struct targets *targets;
    enum path_last last;
    enum certainty is_meant;
};

static void add(const struct collector *collector, const struct shell_word *word)
{
    if (!*word->text || equal(word->text, "-"))
        return;
    struct target target = target_of(collector->judge, word, collector->last);
    target.is_meant = collector->is_meant;
    ARENA_PUSH(collector->judge->arena, collector->targets->items, collector->targets->count,
               target);
}

struct operands {
    const struct shell_word **words;
    size_t count;
    size_t leading; /* how many come before any option that follows an operand */
};

static struct operands operands_from(const struct judge *judge, const struct call *call, size_t at)
{
    struct operands found = {0};
    for (bool leading = true; at < call->own_count; at++) {
        const struct shell_word *word = &call->words[at];
        bool operand = call->arguments[at].role == TOKEN_OPERAND;
        leading = leading && (operand ? !is_one_of(word->text, "( !") : !found.count);
        if (!operand)
            continue;
        ARENA_PUSH(judge->arena, found.words, found.count, word);
        found.leading += leading;
    }
    return found;
}

struct targets call_operands(const struct judge *judge, const struct call *call, size_t from)
{
    struct targets targets = {0};
    struct collector collector = {call_folder(judge, call), call, &targets, FOLLOW_LAST, YES};
    struct operands operands = operands_from(judge, call, from);
    for (size_t i = 0; i < operands.count; i++)
        add(&collector, operands.words[i]);
    return targets;
}

/* Programs name files inside words too: if=FILE, @FILE, name=@FILE, file://FILE. */
static void add_read(const struct collector *collector, struct shell_word word)
{
    if (word.known >= PATH_LIMIT || memchr(word.text, '\n', word.known))
        return;
    add(collector, &word);
    const char *equals = memchr(word.text, '=', word.known);
    size_t at = equals ? (size_t)(equals - word.text) + 1 : 0;
    at += word.text[at] == '@' || word.text[at] == '<';
    at += starts_with(word.text + at, "file://") ? strlen("file://") : 0;
    if (at && at <= word.known) {
        word = word_from(&word, at);
        add(collector, &word);
    }
}

struct targets call_reads(const struct judge *judge, const struct call *call)
{
    struct targets targets = {0};
    struct collector collector = {call_folder(judge, call), call, &targets, FOLLOW_LAST, YES};
    size_t from = 0;
    unsigned reads = 0;
    for (size_t i = 0; i < call->block_count; i++) {
        const struct clause *clause = statement_clause(call->blocks[i].statement, CLAUSE_READS);
        if (clause && call->blocks[i].applies) {
            reads |= clause->value;
            from = call->blocks[i].end;
        }
    }
    struct operands operands = operands_from(judge, call, from);
    for (size_t i = reads & READS_REST ? 1 : 0; i < operands.count && !(reads & READS_NONE); i++)
        add_read(&collector, *operands.words[i]);
    for (size_t i = 0; i < call->option_count; i++) {
        const struct option *option = &call->options[i];
        if (option->value.text && !option->value_guessed && option->index < call->own_count)
            add_read(&collector, option->value);
    }
    return targets;
}

/* As cp: into a folder, each source keeps its name. */
static void add_into_last(const struct collector *collector, const struct operands *operands)
{
    struct arena *arena = collector->judge->arena;
    const struct shell_word *last = operands->words[operands->count - 1];
    /* A lone operand is a source, as in "ln -s FILE". */
    if (operands->count == 1 && !last->flags)
        return;
    const char *folder = last->flags ? NULL : target_of(collector->judge, last, FOLLOW_LAST).path;
    if (!folder || operands->count < 2 ||
        !(ends_with(last->text, "/") || S_ISDIR(mode_of(collector->judge, folder)))) {
        add(collector, last);
        return;
    }
    for (size_t i = 0; i + 1 < operands->count; i++) {
        const struct shell_word *source = operands->words[i];
        const char *name = path_name(path_tidy(arena, source->text));
        struct shell_word inside = literal_word(path_join(arena, last->text, name));
        inside.flags = source->flags ? WORD_GLOB : 0;
        add(collector, &inside);
    }
}

static bool is_existing_folder(const struct judge *judge, const struct shell_word *word)
{
    const char *path = word->flags ? NULL : target_of(judge, word, FOLLOW_LAST).path;
    return path && S_ISDIR(mode_of(judge, path));
}

static void add_written_operands(const struct collector *collector, unsigned which, size_t from)
{
    struct operands operands = operands_from(collector->judge, collector->call, from);
    for (size_t i = 0; i < operands.count; i++) {
        unsigned is = WRITES_ALL | (i ? WRITES_REST : WRITES_FIRST) |
                      (i + 1 == operands.count ? WRITES_LAST : 0) |
                      (i < operands.leading ? WRITES_LEADING : 0);
        if ((which & is) ||
            ((which & WRITES_MISSING) && !is_existing_folder(collector->judge, operands.words[i])))
            add(collector, operands.words[i]);
    }
    if ((which & WRITES_INTO_LAST) && operands.count)
        add_into_last(collector, &operands);
    if ((which & WRITES_CWD) || ((which & WRITES_LEADING) && !operands.leading)) {
        struct shell_word here = literal_word(".");
        add(collector, &here);
    }
}

static void add_written_values(const struct collector *collector, const struct word *word)
{
    const struct call *call = collector->call;
    const char *prefix = word_text(word);
    for (size_t i = 0; *prefix == '-' && i < call->option_count; i++) {
        const struct option *option = &call->options[i];
        if (option->value.text && option->index < call->own_count &&
            option_is(collector->judge, call, option, word, WIDE))
            add(collector, &option->value);
    }
    for (size_t i = 0; *prefix != '-' && i < call->own_count; i++) {
        if (starts_with(call->words[i].text, prefix) && call->words[i].known >= strlen(prefix)) {
            struct shell_word value = word_from(&call->words[i], strlen(prefix));
            add(collector, &value);
        }
    }
}

struct targets call_writes(const struct judge *judge, const struct call *call, bool *described)
{
    struct targets targets = {0};
    struct collector collector = {.call = call, .targets = &targets};
    *described = false;
    for (size_t i = 0; i < call->block_count; i++) {
        const struct block *block = &call->blocks[i];
        FOR_EACH_CLAUSE (clause, block->statement) {
            if (clause->kind != CLAUSE_WRITES || !block->applies)
                continue;
            *described = true;
            collector.judge = call_folder(judge, call);
            collector.last = call_clause(call, CLAUSE_NO_FOLLOW) ? KEEP_LAST : FOLLOW_LAST;
            collector.is_meant = block->applies;
            add_written_operands(&collector, clause->value, block->end);
            FOR_EACH_WORD (word, clause)
                add_written_values(&collector, word);
        }
    }
    return targets;
}

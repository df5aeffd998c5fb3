/* Which checkpoints the person means, and what happened after them. */
#include <string.h>

#include "tools/common/ring_reader.h"
#include "tools/common/tool.h"
#include "tools/shimgate/undo/undo.h"

enum {
    TEXT_SHOWS_IN = 8000 /* bytes, by which git too tells text from other files */
};

struct choice choose_since(struct source *source, const struct checkpoint *checkpoint)
{
    if (!checkpoint->tree) {
        store_fail(&source->store, "checkpoint %lu is damaged", checkpoint->number);
        return (struct choice){0};
    }
    struct changes all =
        compare_trees(&source->store, checkpoint->tree, source->present, source->paths);
    struct choice choice = {.first = checkpoint, .last = checkpoint, .changes.items = all.items};
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].before.tag || !checkpoint->heading.is_partial)
            choice.changes.items[choice.changes.count++] = all.items[i];
    return choice;
}

static struct changes changes_of(struct source *source, const struct checkpoint *checkpoint)
{
    if (!checkpoint->tree)
        return (struct changes){0};
    if (!checkpoint->after)
        return choose_since(source, checkpoint).changes;
    return compare_trees(&source->store, checkpoint->tree, checkpoint->after, source->paths);
}

static bool holds(struct source *source, const char *tree, char *path)
{
    return tree && compare_list(&source->store, tree, (char *[]){path, NULL}).count;
}

/* Adds the files that only later checkpoints have, each as the oldest has it. */
static void add_later(struct source *source, struct choice *choice)
{
    struct store *store = &source->store;
    struct changes *all = &choice->changes;
    const char *tree = NULL;
    *all = (struct changes){0};
    for (const struct checkpoint *later = choice->first + 1; later-- > source->catalogue.items;) {
        if ((tree && later->heading.occasion == OCCASION_UNDO) || !later->tree)
            continue;
        struct changes added = compare_trees(store, later->tree, tree, source->paths), known = *all;
        for (const struct change *each = added.items; each < added.items + added.count; each++)
            if (each->before.tag && !changes_find(known, each->before.path))
                ARENA_PUSH(store->arena, all->items, all->count, *each);
        if (all->count > known.count)
            changes_sort(*all);
        tree = later->tree;
    }
}

struct choice choose_numbered(struct source *source, bool with_later)
{
    struct store *store = &source->store;
    uint64_t number = source->query->number;
    const struct checkpoint *found = NULL;
    for (size_t i = 0; i < source->catalogue.count && !found; i++)
        found = source->catalogue.items[i].number == number ? &source->catalogue.items[i] : NULL;
    if (!found) {
        store_fail(store, "there is no checkpoint %lu; see shimgate undo --list", number);
        return (struct choice){0};
    }
    struct choice choice = choose_since(source, found);
    for (size_t i = 0; source->paths[i] && !with_later; i++)
        if (!holds(source, found->tree, source->paths[i]) &&
            !holds(source, source->present, source->paths[i]))
            store_fail(store, "checkpoint %lu does not hold %s", number,
                       source->query->operands[i]);
    if (choice.first && with_later)
        add_later(source, &choice);
    return store->error ? (struct choice){0} : choice;
}

/* `stood` has the text that each file had when the step last paused. */
static void add_part(struct arena *arena, struct choice *choice, struct changes *stood,
                     struct changes part, bool ends_in_pause)
{
    struct changes known = choice->changes, known_stood = *stood;
    for (const struct change *each = part.items; each < part.items + part.count; each++) {
        struct change *earlier = changes_find(known, each->before.path);
        choice->has_versions_between |=
            earlier && S_ISREG(each->before.tag) && !path_is_gits(each->before.path);
        if (!earlier)
            ARENA_PUSH(arena, choice->changes.items, choice->changes.count, *each);
        else
            choice->changes.items[earlier - known.items].after = each->after;
        if (!ends_in_pause || !each->after.tag || path_is_gits(each->before.path))
            continue;
        if ((earlier = changes_find(known_stood, each->before.path)))
            stood->items[earlier - known_stood.items] = *each;
        else
            ARENA_PUSH(arena, stood->items, stood->count, *each);
    }
    changes_sort(choice->changes);
    changes_sort(*stood);
}

/* All the checkpoints that share the call, or else the step, with `one`. A file that somebody saved
 * while it ran, and that it then deleted, comes back as it was saved. */
static struct choice gather(struct source *source, const struct checkpoint *one, bool by_call,
                            bool is_exact)
{
    struct choice choice = {0};
    struct changes stood = {0};
    const char *key = by_call ? one->heading.call : one->heading.step;
    for (size_t i = source->catalogue.count; i-- > 0;) {
        const struct checkpoint *each = &source->catalogue.items[i];
        const char *own = by_call ? each->heading.call : each->heading.step;
        if (each != one && !(key && same_text(key, own)))
            continue;
        choice.first = choice.first ?: each;
        choice.last = each;
        add_part(source->store.arena, &choice, &stood, changes_of(source, each),
                 each->heading.ends_in_pause);
    }
    size_t count = 0;
    for (size_t i = 0; i < choice.changes.count; i++) {
        struct change change = choice.changes.items[i];
        const struct change *saved = changes_find(stood, change.before.path);
        if (saved && !change.after.tag && !is_exact)
            change.before = saved->after;
        if (!entries_are_equal(&change.before, &change.after))
            choice.changes.items[count++] = change;
    }
    choice.changes.count = count;
    return choice;
}

static bool is_in_log(const struct source *source, const char *call)
{
    struct ring_reader *reader;
    bool is_found = false;
    if (ring_reader_open(&reader, source->guard.session.ring, false))
        return false;
    for (struct log_entry entry; !is_found && ring_reader_next(reader, &entry);)
        is_found = !entry.gap && starts_with(entry.record.extra[EXTRA_CALL] ?: "", call);
    ring_reader_close(reader);
    return is_found;
}

struct choice choose_call(struct source *source, bool is_exact)
{
    const char *call = source->query->call;
    const struct checkpoint *found = NULL, *all = source->catalogue.items;
    for (const struct checkpoint *each = all; each < all + source->catalogue.count; each++) {
        if (!starts_with(each->heading.call ?: "", call))
            continue;
        if (found && !equal(found->heading.call, each->heading.call))
            store_fail(&source->store, "several calls start with %s; give more of the id", call);
        found = each;
    }
    if (!found && !is_in_log(source, call))
        store_fail(&source->store, "there is no call %s; see shimlog calls", call);
    return found && !source->store.error ? gather(source, found, true, is_exact)
                                         : (struct choice){0};
}

static bool is_text(struct store *store, const struct entry *entry)
{
    size_t size = 0;
    const char *bytes = S_ISREG(entry->tag) ? git_object(store, entry->object, &size) : NULL;
    return bytes && !memchr(bytes, '\0', size < TEXT_SHOWS_IN ? size : TEXT_SHOWS_IN);
}

/* Running the tests rewrites compiled files, and that is not the step that a person wants undone.
 */
static bool is_only_a_build(struct store *store, struct changes changes)
{
    bool compiles = false;
    for (const struct change *each = changes.items; each < changes.items + changes.count; each++) {
        if (!each->before.tag || path_is_gits(each->before.path))
            continue;
        if (!store_rebuilt_part(store, each->before.path))
            return false;
        compiles = compiles || (each->after.tag && !is_text(store, &each->after));
    }
    return compiles;
}

static bool is_worth_undoing(struct source *source, const struct choice *choice,
                             struct entries present, bool is_exact)
{
    bool touches_git = false;
    for (size_t i = 0; i < choice->changes.count; i++) {
        const struct entry *before = &choice->changes.items[i].before;
        touches_git |= before->tag && path_is_gits(before->path);
        if ((before->tag || is_exact) && !path_is_gits(before->path))
            return *source->paths || !is_only_a_build(&source->store, choice->changes);
    }
    struct restoration plan = {0};
    if (touches_git)
        plan = plan_restoration(source, choice, present, is_exact);
    return !restoration_is_empty(&plan);
}

/* A file that was deleted while no session ran belongs to no step. */
static struct choice choose_last_seen(struct source *source)
{
    struct checkpoint *latest = ARENA_NEW(source->store.arena, struct checkpoint, 1);
    *latest = *source->catalogue.items;
    latest->tree = latest->after;
    for (char **path = source->paths; *path; path++)
        if (!holds(source, latest->tree, *path) || holds(source, source->present, *path))
            return (struct choice){0};
    return *source->paths ? choose_since(source, latest) : (struct choice){0};
}

static struct choice choose_step(struct source *source, struct entries present, bool is_exact)
{
    const struct checkpoint *all = source->catalogue.items;
    struct choice choice = choose_last_seen(source);
    for (size_t i = 0; i < source->catalogue.count && !choice.first; i++) {
        const char *step = all[i].heading.step;
        if (i && step && same_text(step, all[i - 1].heading.step))
            continue;
        choice = gather(source, &all[i], false, is_exact);
        if (!is_worth_undoing(source, &choice, present, is_exact))
            choice.first = NULL;
    }
    return choice;
}

/* Each path goes back by its own latest step, or else to the latest checkpoint that holds it. */
struct choice choose_latest(struct source *source, struct entries present, bool is_exact)
{
    char **paths = source->paths;
    if (!*paths)
        return choose_step(source, present, is_exact);
    struct choice all = {0};
    for (size_t p = 0; paths[p] && !source->store.error; p++) {
        source->paths = (char *[]){paths[p], NULL};
        struct choice own = choose_step(source, present, is_exact);
        for (size_t i = 0; i < source->catalogue.count && !own.first; i++)
            if (holds(source, source->catalogue.items[i].tree, paths[p]))
                own = choose_since(source, &source->catalogue.items[i]);
        source->paths = paths;
        if (!own.first)
            store_fail(&source->store, "no checkpoint holds %s", source->query->operands[p]);
        add_part(source->store.arena, &all, &(struct changes){0}, own.changes, false);
        all.first = all.first ?: own.first;
        all.last = all.last ?: own.last;
    }
    return source->store.error ? (struct choice){0} : all;
}

#include "tools/checkpoint/catalogue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "tools/checkpoint/git.h"

const char *occasion_name(enum occasion occasion)
{
    static const char *const names[OCCASION_COUNT] = {"start", "command", "undo"};
    return names[occasion];
}

static bool read_checkpoint(struct arena *arena, char *text, struct checkpoint *checkpoint)
{
    checkpoint->number = strtoull(text, &text, 10);
    checkpoint->time = strtoll(text, &text, 10);
    if (!checkpoint->number || strlen(text) < OBJECT_NAME_LENGTH + 2)
        return false;
    checkpoint->tree = arena_copy(arena, text + 1, OBJECT_NAME_LENGTH);
    text += OBJECT_NAME_LENGTH + 2;
    checkpoint->command = arena_copy(arena, text, strcspn(text, "\n"));
    checkpoint->is_whole = strstr(text, "\nScope: workspace\n");
    checkpoint->skipped = (strstr(text, "\n" SKIPPED_LINE) ?: "\n") + 1;
    checkpoint->occasion = OCCASION_COMMAND;
    for (enum occasion each = 0; each < OCCASION_COUNT; each++)
        if (strstr(text, arena_format(arena, "\nOccasion: %s\n", occasion_name(each))))
            checkpoint->occasion = each;
    return true;
}

static int newest_first(const void *a, const void *b)
{
    const struct checkpoint *first = a, *second = b;
    return (first->number < second->number) - (first->number > second->number);
}

struct catalogue catalogue_read(struct store *store)
{
    static const char format[] =
        "--format=%(refname:lstrip=2) %(committerdate:unix) %(tree) %(contents)%00";
    struct catalogue catalogue = {0};
    size_t size = 0;
    char *text = git_output(store, GIT_WORDS("for-each-ref", format, CHECKPOINT_REFS), &size);
    for (char *at = text; text && at < text + size; at += strlen(at) + 1) {
        struct checkpoint checkpoint;
        if (read_checkpoint(store->arena, at, &checkpoint))
            ARENA_PUSH(store->arena, catalogue.items, catalogue.count, checkpoint);
    }
    if (catalogue.count)
        qsort(catalogue.items, catalogue.count, sizeof *catalogue.items, newest_first);
    return catalogue;
}

uint64_t catalogue_next_number(struct store *store)
{
    char text[24] = "";
    int fd = store_lock_file(store, "number", LOCK_EX);
    uint64_t number = pread(fd, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
    if (!number && faccessat(store->folder, "objects/pack", F_OK, 0) == 0) {
        struct catalogue catalogue = catalogue_read(store);
        number = catalogue.count ? catalogue.items->number : 0;
    }
    int length = snprintf(text, sizeof text, "%lu\n", ++number);
    if (fd < 0 || pwrite(fd, text, (size_t)length, 0) != length)
        store_fail_on(store, "write in", store->path);
    sys_close(fd);
    return number;
}

static int by_path_and_tag(const void *a, const void *b)
{
    const struct entry *first = a, *second = b;
    return strcmp(first->path, second->path) ?: (int)second->tag - (int)first->tag;
}

void entries_sort(struct entries entries)
{
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, by_path_and_tag);
}

struct entries catalogue_entries(struct store *store, const char *tree)
{
    struct entries entries = {0};
    size_t size = 0;
    char *text = tree ? git_output(store, GIT_WORDS("ls-tree", "-r", "-z", tree), &size) : NULL;
    for (char *at = text, *next; text && at < text + size; at = next) {
        next = at + strlen(at) + 1;
        char *tab = strchr(at, '\t');
        struct entry entry = {0};
        if (!tab || tab - at < OBJECT_NAME_LENGTH || !entry_parse(tab + 1, &entry)) {
            store_fail(store, "%s is damaged: a name in the tree %s makes no sense", store->path,
                       tree);
            return (struct entries){0};
        }
        *tab = '\0';
        entry.object = tab - OBJECT_NAME_LENGTH;
        ARENA_PUSH(store->arena, entries.items, entries.count, entry);
    }
    entries_sort(entries);
    return entries;
}

static int by_path(const void *path, const void *entry)
{
    return strcmp(path, ((const struct entry *)entry)->path);
}

const struct entry *entries_find(struct entries entries, const char *path)
{
    const struct entry *found =
        entries.count ? bsearch(path, entries.items, entries.count, sizeof *found, by_path) : NULL;
    while (found && found > entries.items && equal(found[-1].path, path))
        found--;
    return found;
}

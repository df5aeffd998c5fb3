#include "tools/shimgate/undo/show.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "policy/files/path.h"
#include "tools/common/tool.h"

enum {
    NAMED_IN_SUMMARY = 8
};

void show_heading(const struct checkpoint *checkpoint)
{
    char when[32] = "";
    struct tm fields;
    struct arena arena = {0};
    if (localtime_r(&(time_t){checkpoint->time}, &fields))
        strftime(when, sizeof when, "%F %T", &fields);
    printf("%-4lu %s  %s\n", checkpoint->number, when, visible_text(&arena, checkpoint->command));
    arena_release(&arena);
}

static const char *describe_commit(struct arena *arena, const struct lost_commit *commit)
{
    struct text text = {.arena = arena};
    if (!commit->ref) {
        text_format(&text, "stash \"%s\"", (strchr(commit->log, '\t') ?: "\t") + 1);
    } else {
        size_t start = (size_t)(strchr(commit->ref + strlen("refs/"), '/') + 1 - commit->ref);
        text_format(&text, "%s %s at %.*s",
                    starts_with(commit->ref, "refs/tags/") ? "tag" : "branch",
                    (commit->moved ?: commit->ref) + start, 10, commit->object);
        if (commit->moved)
            text_format(&text, " (as %s)", commit->ref + start);
    }
    if (!is_one_of(commit->repository, ".git " REPOSITORY_PATH))
        text_format(&text, " in %s", path_folder(arena, commit->repository));
    return visible_text(arena, text.bytes);
}

void show_summary(struct arena *arena, const struct checkpoint *checkpoint,
                  const struct restoration *changes)
{
    struct text names = {.arena = arena};
    if (changes)
        entries_add_names(&names, changes->files, SKIP_NONE, NAMED_IN_SUMMARY);
    if (names.length)
        printf("     Changed since: %s\n", names.bytes);
    else if (changes && !changes->commit_count)
        puts("     Nothing in it has changed since.");
    for (size_t i = 0; changes && i < changes->commit_count && i < NAMED_IN_SUMMARY; i++)
        printf("     Lost since: %s\n", describe_commit(arena, &changes->commits[i]));
    const char *lines = checkpoint->skipped;
    for (const char *line; (line = list_next(arena, &lines, '\n'));)
        if (starts_with(line, SKIPPED_LINE))
            printf("     %s\n", visible_text(arena, line));
}

void show_changes(const struct store *store, const struct restoration *changes)
{
    struct arena *arena = store->arena;
    const struct entries *files = &changes->files, *skipped = &changes->skipped;
    const char *missing = NULL;
    for (const struct entry *each = files->items; each < files->items + files->count; each++) {
        struct stat status;
        /* One line stands for the thousands of files in a repository that is gone. */
        if (path_beneath(each->path, missing))
            continue;
        bool is_there = lstat(undo_locate(store, each->path), &status) == 0;
        missing = !is_there && equal(path_name(each->path), ".git") ? each->path : NULL;
        printf("  %-9s %s%s\n", is_there ? "overwrite" : "recreate",
               visible_text(arena, each->path), S_ISDIR(each->tag) ? "/" : "");
    }
    for (size_t i = 0; i < changes->commit_count; i++)
        printf("  %-9s %s\n", "recreate", describe_commit(arena, &changes->commits[i]));
    for (const struct entry *each = skipped->items; each < skipped->items + skipped->count; each++)
        printf("  %-9s %s (%s)\n", "not saved", visible_text(arena, each->path),
               skip_name(each->tag));
}

#include "tools/checkpoint/entry.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/files/path.h"

const char *skip_name(enum skip skip)
{
    static const char *const names[SKIP_COUNT] = {"",         "rebuilt",    "large",
                                                  "too-many", "unreadable", "damaged"};
    return names[skip];
}

const char *entry_tree_name(struct arena *arena, const struct entry *entry)
{
    struct text name = {.arena = arena};
    text_add_char(&name, '"');
    for (const char *at = entry->path; *at; at++) {
        if (strchr("/\"\\\n", *at))
            text_add_char(&name, *at == '/' ? ',' : '\\');
        text_add_char(&name, (char)(*at == '\n' ? 'n' : *at));
    }
    char mode[16];
    snprintf(mode, sizeof mode, "%o", entry->tag);
    text_format(&name, ",%s\"", entry_is_skipped(entry) ? skip_name(entry->tag) : mode);
    return name.bytes;
}

bool entry_parse(char *path, struct entry *entry)
{
    char *tag = strrchr(path_name(path), ','), *end;
    if (!tag || tag == path_name(path))
        return false;
    *tag++ = '\0';
    entry->tag = (uint32_t)strtoul(tag, &end, 8);
    for (enum skip skip = SKIP_REBUILT; skip < SKIP_COUNT; skip++)
        entry->tag = equal(tag, skip_name(skip)) ? skip : entry->tag;
    entry->path = path;
    return entry->tag && (entry_is_skipped(entry) || !*end);
}

void give_to_owner(int folder, const char *name)
{
    struct stat status;
    if (geteuid() == 0 && fstat(folder, &status) == 0)
        SYS(fchownat, folder, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

int entry_open_folder(int root, const char *path, bool making)
{
    int folder = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        char name[NAME_MAX + 2];
        snprintf(name, sizeof name, "%.*s", (int)(slash - path), path);
        if (equal(name, ".."))
            *name = '\0';
        if (making && mkdirat(folder, name, 0777) == 0)
            give_to_owner(folder, name);
        int next = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        sys_close(folder);
        folder = next;
    }
    return folder;
}

const char *path_after_git(const char *path)
{
    for (const char *at = path; (at = strstr(at, ".git")); at++)
        if ((at == path || at[-1] == '/') && (!at[4] || at[4] == '/'))
            return at + 4;
    return NULL;
}

bool path_is_gits(const char *path)
{
    return path_after_git(path) || path_beneath(path, REPOSITORY_PATH);
}

void entries_add(struct arena *arena, struct entries *entries, struct entry entry)
{
    ARENA_PUSH(arena, entries->items, entries->count, entry);
}

void entries_add_names(struct text *text, struct entries entries, size_t most)
{
    for (size_t i = 0; i < entries.count && i < most; i++) {
        text_add(text, i ? ", " : "");
        text_add_visible(text, entries.items[i].path);
    }
    if (entries.count > most)
        text_format(text, " and %zu more", entries.count - most);
}

#include "tools/checkpoint/scan.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/pattern/glob.h"
#include "shim/keeper/checkpoint.h"

enum {
    MOST_ENTRIES = 250000,
    DEEPEST = 200,
    FILES_IN_LIMIT = 20,     /* the largest file is this part of the store's limit, */
    CHECKPOINTS_IN_LIMIT = 4 /* and the largest checkpoint this part */
};

struct scanner {
    struct store *store;
    const struct checkpoint_order *order;
    struct candidates rebuilt;
    struct entries found;
    int64_t began_ns;
    unsigned uid, depth;
};

/* A pattern is NAME, /NAME for the workspace's top, or NAME/FILE for a folder with that file. */
static bool fits(struct arena *arena, const char *pattern, int folder, const char *path)
{
    const char *name = path_name(path), *slash = strchr(pattern, '/');
    if (!slash || slash == pattern)
        return glob_match(pattern + !!slash, slash ? path : name, GLOB_PATH);
    struct arena mark = *arena;
    bool holds =
        glob_match(arena_copy(arena, pattern, (size_t)(slash - pattern)), name, GLOB_PATH) &&
        faccessat(folder, arena_format(arena, "%s%s", name, slash), F_OK, 0) == 0;
    arena_rewind(arena, mark);
    return holds;
}

static bool is_rebuilt(const struct scanner *scanner, int folder, const char *path)
{
    if (path_after_git(path) || path_beneath(path, REPOSITORY_PATH))
        return false;
    for (size_t i = 0; i < scanner->rebuilt.count; i++)
        FOR_EACH_WORD (word, statement_clause(scanner->rebuilt.statements[i], CLAUSE_LITERALS))
            if (fits(scanner->store->arena, word_text(word), folder, path))
                return true;
    return false;
}

/* A file that changed a moment ago could change again and keep its times, which move in steps. */
static uint64_t fingerprint_of(const struct scanner *scanner, const struct statx *status)
{
    int64_t changed = time_in_ns(status->stx_ctime);
    int64_t step = status->stx_ctime.tv_nsec ? SECOND_NS / 20 : 2 * SECOND_NS;
    uint64_t parts[] = {status->stx_ino, status->stx_size, (uint64_t)changed,
                        (uint64_t)time_in_ns(status->stx_mtime)};
    uint64_t mixed = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        mixed = (mixed ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        mixed ^= mixed >> 32;
    }
    return changed > scanner->began_ns - step ? 0 : mixed;
}

static void add(struct scanner *scanner, struct entry entry)
{
    ARENA_PUSH(scanner->store->arena, scanner->found.items, scanner->found.count, entry);
}

static void add_skipped(struct scanner *scanner, const char *path, enum skip skip)
{
    add(scanner, (struct entry){path, skip, .fingerprint = 1});
}

static void note_failure(struct scanner *scanner, const char *path)
{
    if (errno == EACCES || errno == EPERM)
        add_skipped(scanner, path, SKIP_UNREADABLE);
    else if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENAMETOOLONG)
        store_fail_on(scanner->store, "read", path);
}

static void visit(struct scanner *scanner, int folder, const char *path, const char *rest);

static bool goes_on(struct scanner *scanner)
{
    if (scanner->order->is_abandoned && *scanner->order->is_abandoned)
        store_fail(scanner->store, "the session ended first");
    return !scanner->store->error;
}

static void visit_all(struct scanner *scanner, int parent, const char *path)
{
    int fd = openat(parent, path_name(path), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        note_failure(scanner, path);
        sys_close(fd);
        return;
    }
    const char *before = equal(path, ".") ? "" : arena_format(scanner->store->arena, "%s/", path);
    size_t length = strlen(before);
    for (const struct dirent *each; goes_on(scanner) && (errno = 0, each = readdir(folder));) {
        if (equal(each->d_name, ".") || equal(each->d_name, ".."))
            continue;
        if (scanner->found.count >= MOST_ENTRIES || scanner->depth >= DEEPEST) {
            add_skipped(scanner, path, SKIP_TOO_MANY);
            errno = 0;
            break;
        }
        char *inner = arena_alloc(scanner->store->arena, length + strlen(each->d_name) + 1);
        stpcpy(stpcpy(inner, before), each->d_name);
        scanner->depth++;
        visit(scanner, fd, inner, NULL);
        scanner->depth--;
    }
    if (errno)
        note_failure(scanner, path);
    closedir(folder);
}

/* Goes one component further, towards `rest`. */
static void visit_towards(struct scanner *scanner, int folder, const char *path, const char *rest)
{
    struct arena *arena = scanner->store->arena;
    const char *name = list_next(arena, &rest, '/');
    if (name && *name && !equal(name, ".") && !equal(name, ".."))
        visit(scanner, folder, path ? arena_format(arena, "%s/%s", path, name) : name,
              rest && *rest ? rest : NULL);
}

static void visit_folder(struct scanner *scanner, int parent, struct entry entry, const char *rest)
{
    if (is_rebuilt(scanner, parent, entry.path)) {
        add_skipped(scanner, entry.path, SKIP_REBUILT);
    } else if (rest) {
        int fd =
            openat(parent, path_name(entry.path), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            note_failure(scanner, entry.path);
        else
            visit_towards(scanner, fd, entry.path, rest);
        sys_close(fd);
    } else {
        add(scanner, entry);
        if (scanner->order->occasion != OCCASION_UNDO)
            visit_all(scanner, parent, entry.path);
    }
}

static void visit_file(struct scanner *scanner, int folder, const char *path,
                       const struct statx *status)
{
    bool is_surely_readable = S_ISLNK(status->stx_mode) || !scanner->uid ||
                              (status->stx_uid == scanner->uid && (status->stx_mode & S_IRUSR));
    if (!is_surely_readable && faccessat(folder, path_name(path), R_OK, 0) != 0)
        note_failure(scanner, path);
    else if (!is_scratch(status, scanner->order->scratch_after_ns))
        add(scanner, (struct entry){path, status->stx_mode, status->stx_size,
                                    fingerprint_of(scanner, status)});
}

/* With `rest`, only that path beneath this one is wanted. */
static void visit(struct scanner *scanner, int folder, const char *path, const char *rest)
{
    struct statx status;
    if (statx(folder, path_name(path), AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS | STATX_BTIME, &status) != 0)
        note_failure(scanner, path);
    else if (S_ISDIR(status.stx_mode))
        visit_folder(scanner, folder, (struct entry){path, status.stx_mode, .fingerprint = 1},
                     rest);
    else if (!rest && (S_ISREG(status.stx_mode) || S_ISLNK(status.stx_mode)))
        visit_file(scanner, folder, path, &status);
}

static int open_root(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int scan_open_folder(const struct store *store, const char *path)
{
    const char *rest = path_beneath(path, REPOSITORY_PATH);
    if (!rest)
        return entry_open_folder(store->workspace, path, false);
    int root = open_root(store->guard->session.repository);
    int folder = root < 0 ? -1 : entry_open_folder(root, rest + 1, false);
    sys_close(root);
    return folder;
}

/* Of a repository that lies outside the workspace, only the names of commits can be lost here. */
static void visit_repository(struct scanner *scanner)
{
    static const char *const wanted[] = {"refs/heads", "refs/tags", "packed-refs",
                                         "logs/refs/stash"};
    const char *repository = scanner->store->guard->session.repository;
    int root = repository ? open_root(repository) : -1;
    for (size_t i = 0; root >= 0 && i < COUNT_OF(wanted); i++)
        visit_towards(scanner, root, REPOSITORY_PATH, wanted[i]);
    sys_close(root);
}

static int by_falling_size(const void *a, const void *b)
{
    uint64_t first = (*(struct entry *const *)a)->size, second = (*(struct entry *const *)b)->size;
    return (first < second) - (first > second);
}

static void skip_largest(struct store *store, struct entries entries)
{
    uint64_t largest = store_limit(store) / FILES_IN_LIMIT, total = 0;
    uint64_t room = store_limit(store) / CHECKPOINTS_IN_LIMIT;
    struct entry **sorted = ARENA_NEW(store->arena, struct entry *, entries.count + 1);
    for (size_t i = 0; i < entries.count; i++) {
        sorted[i] = &entries.items[i];
        total += entries.items[i].size;
    }
    if (total > room)
        qsort((void *)sorted, entries.count, sizeof(struct entry *), by_falling_size);
    for (size_t i = 0; i < entries.count; i++) {
        if (sorted[i]->size <= largest && total <= room)
            continue;
        total -= sorted[i]->size;
        *sorted[i] = (struct entry){sorted[i]->path, SKIP_LARGE, .fingerprint = 1};
    }
}

struct entries scan(struct store *store, const struct checkpoint_order *order)
{
    const char *workspace = store->guard->session.workspace;
    struct scanner scanner = {store, order, .began_ns = clock_in_ns(CLOCK_REALTIME),
                              .uid = geteuid()};
    if (order->occasion != OCCASION_UNDO)
        scanner.rebuilt =
            policy_rules_of_kind(store->arena, &store->guard->policy, STATEMENT_REBUILT);
    if (!store->error && store->workspace < 0 && (store->workspace = open_root(workspace)) < 0 &&
        errno != ENOENT)
        store_fail_on(store, "read", workspace);
    if (store->error || store->workspace < 0)
        return scanner.found;
    for (char *const *path = order->paths; path && *path; path++)
        visit_towards(&scanner, store->workspace, NULL, *path);
    if (!order->paths) {
        visit_repository(&scanner);
        visit_all(&scanner, store->workspace, ".");
    }
    skip_largest(store, scanner.found);
    return scanner.found;
}

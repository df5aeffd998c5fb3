/* shimgate undo: lists a workspace's checkpoints, and restores from them. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/vector.h"
#include "shim/session/session.h"
#include "tools/checkpoint/save.h"
#include "tools/shimgate/cli.h"
#include "tools/shimgate/person.h"
#include "tools/shimgate/undo/show.h"

enum {
    EXIT_NOT_RESTORED = 1,
    BURST_SECONDS = 1
};

static const struct usage usage = {
    "usage: shimgate undo [OPTION...] [ID] [PATH...]\n\n"
    "Restores the workspace's files from a checkpoint: the latest, or the one with this ID.\n"
    "It shows what it will restore, asks, and first saves what it will overwrite. It removes\n"
    "nothing. With a PATH, it restores only that, from the latest checkpoint that has it.\n\n"
    "  --list           show the checkpoints, or all that one would restore, and change nothing\n"
    "  --since          restore from every later checkpoint too; the oldest version of a file "
    "wins\n"
    "  --yes            do not ask\n"
    "  --workspace DIR  default: the working directory, or the nearest above it with checkpoints\n"
    "  --policy FILE    the policy of the session, if it names the workspace or the log\n"
    "  --log FILE       the ring of the session, beside which its checkpoints lie\n\n"
    "Examples:\n"
    "  shimgate undo --list\n"
    "  shimgate undo 12 src/main.c\n\n"
    "Exit status: 0 done, 1 something was not restored, 2 a mistake or a failure.\n",
    EXIT_USAGE};

struct undo {
    struct session_request request;
    bool lists, since, yes;
    uint64_t number; /* 0 if none was given */
    char **operands, **paths;
    struct guard guard;
    struct store store;
    struct catalogue catalogue;
};

static bool open_store(struct arena *arena, struct undo *undo, const char *workspace)
{
    struct session_request request = undo->request;
    request.workspace = workspace;
    struct session_start start = session_start(arena, &request);
    undo->guard = (struct guard){.session = start.session, .policy = start.compiled.policy};
    undo->store = store_of(arena, start.error ? &(struct guard){0} : &undo->guard);
    undo->store.error = start.error ?: undo->store.error;
    return store_open(&undo->store, STORE_EXISTING);
}

static bool find_store(struct arena *arena, struct undo *undo)
{
    if (open_store(arena, undo, undo->request.workspace) || undo->store.error)
        return !undo->store.error;
    const char *workspace = undo->guard.session.workspace, *cwd = path_cwd(arena);
    bool may_be_above = !undo->request.workspace && same_text(workspace, cwd);
    for (const char *above = workspace; may_be_above && !equal(above, "/");)
        if (open_store(arena, undo, above = path_folder(arena, above)))
            return true;
    undo->store.error = NULL;
    undo->guard.session.workspace = workspace;
    return false;
}

static bool read_paths(struct undo *undo)
{
    struct arena *arena = undo->store.arena;
    const char *workspace = undo->guard.session.workspace, *cwd = path_cwd(arena);
    struct viewpoint here = {path_beneath(cwd, workspace) ? cwd : workspace, .imagined = true};
    struct vector paths = {arena};
    for (char **operand = undo->operands; *operand; operand++) {
        const char *whole = path_tidy(arena, path_join(arena, here.cwd, *operand));
        const char *rest =
            path_beneath(whole, workspace)
                ?: path_beneath(path_resolve(arena, &here, whole, KEEP_LAST).path, workspace);
        if (!rest || !**operand)
            return store_fail(&undo->store, "\"%s\" is not in the workspace, %s", *operand,
                              workspace);
        vector_add(&paths, rest + (*rest == '/'));
    }
    undo->paths = vector_end(&paths, NULL);
    return true;
}

static int list_all(struct undo *undo)
{
    struct store *store = &undo->store;
    struct comparison comparison = {store, .paths = undo->paths};
    comparison.present = catalogue_entries(store, checkpoint_present(store));
    bool can_compare = !store->error;
    signal(SIGPIPE, SIG_DFL);
    if (!can_compare)
        cli_fail(0, "warning: what has changed cannot be told: %s", store->error);
    for (size_t i = 0; i < undo->catalogue.count; i++) {
        const struct checkpoint *checkpoint = &undo->catalogue.items[i];
        struct arena mark = *store->arena;
        store->error = NULL;
        comparison.number = checkpoint->number;
        comparison.saved = catalogue_entries(store, can_compare ? checkpoint->tree : NULL);
        struct restoration changes = changes_find(&comparison);
        if (!*undo->paths || changes.files.count) {
            show_heading(checkpoint);
            show_summary(store->arena, checkpoint, can_compare && !store->error ? &changes : NULL);
        }
        if (store->error)
            cli_fail(0, "warning: %s", store->error);
        fflush(stdout);
        arena_rewind(store->arena, mark);
    }
    store->error = NULL;
    return 0;
}

/* The first operand that the entries say nothing of, or NULL. */
static const char *first_lacking(const struct undo *undo, struct entries entries)
{
    for (size_t p = 0; undo->paths[p]; p++) {
        bool is_there = false;
        for (size_t i = 0; i < entries.count && !is_there; i++)
            is_there = is_chosen((char *[]){undo->paths[p], NULL}, entries.items[i].path);
        if (!is_there)
            return undo->operands[p];
    }
    return NULL;
}

static void add_later(struct arena *arena, struct entries *known, struct entries later)
{
    struct entries before = *known; /* which stays sorted while more is added behind it */
    for (size_t i = 0; i < later.count; i++)
        if (!entries_find(before, later.items[i].path))
            ARENA_PUSH(arena, known->items, known->count, later.items[i]);
    if (known->count > before.count)
        entries_sort(*known);
}

static const struct checkpoint *choose(struct undo *undo, struct entries *saved)
{
    struct store *store = &undo->store;
    const struct checkpoint *newest = undo->catalogue.items;
    const char *lacking = NULL;
    for (const struct checkpoint *each = newest; each < newest + undo->catalogue.count; each++) {
        if (undo->number && each->number != undo->number)
            continue;
        *saved = catalogue_entries(store, each->tree);
        for (const struct checkpoint *later = each; undo->since && later-- > newest;)
            if (later->occasion != OCCASION_UNDO)
                add_later(store->arena, saved, catalogue_entries(store, later->tree));
        if (!(lacking = first_lacking(undo, *saved)) || store->error)
            return store->error ? NULL : each;
    }
    if (!lacking)
        store_fail(store, "there is no checkpoint %lu; see shimgate undo --list", undo->number);
    else if (undo->number)
        store_fail(store, "checkpoint %lu does not hold %s", undo->number, lacking);
    else
        store_fail(store, "no checkpoint holds %s%s", lacking,
                   undo->paths[1] ? " with the rest" : "");
    return NULL;
}

/* A loop that deletes files one by one leaves a checkpoint for each. */
static void point_to_burst(const struct undo *undo, const struct checkpoint *chosen)
{
    const struct checkpoint *first = chosen, *end = undo->catalogue.items + undo->catalogue.count;
    while (first + 1 < end && first->occasion == OCCASION_COMMAND &&
           first[1].occasion == OCCASION_COMMAND && first->time - first[1].time <= BURST_SECONDS)
        first++;
    if (first != chosen && !undo->number && !*undo->paths)
        printf("Other commands ran just before. To undo them too: shimgate undo --since %lu\n",
               first->number);
}

static int restore_one(struct undo *undo)
{
    struct store *store = &undo->store;
    struct comparison comparison = {store, .paths = undo->paths};
    const struct checkpoint *checkpoint = choose(undo, &comparison.saved);
    if (!checkpoint)
        return EXIT_USAGE;
    comparison.number = checkpoint->number;
    comparison.present = catalogue_entries(store, checkpoint_present(store));
    struct restoration changes = changes_find(&comparison);
    if (store->error)
        return EXIT_USAGE;
    show_heading(checkpoint);
    show_changes(store, &changes);
    point_to_burst(undo, checkpoint);
    if (!changes.files.count && !changes.commit_count) {
        puts("Nothing that it holds has changed since. See shimgate undo --list for the others.");
        return 0;
    }
    if (undo->lists)
        return 0;
    if (!undo->yes && !person_agrees(store->arena, "Restore these?")) {
        puts("Nothing was restored.");
        return EXIT_NOT_RESTORED;
    }
    const char *command = arena_format(store->arena, "shimgate undo %s%lu",
                                       undo->since ? "--since " : "", checkpoint->number);
    if (restore(store, &changes, command) || store->error)
        return EXIT_NOT_RESTORED;
    printf("Restored from checkpoint %lu.\n", checkpoint->number);
    return 0;
}

static bool read_id(struct undo *undo)
{
    const char *first = *undo->operands;
    if (!first || !*first || first[strspn(first, "0123456789")])
        return !undo->since || cli_fail(0, "--since needs the ID of a checkpoint");
    undo->operands++;
    return (read_number(&(const char *){first}, 10, &undo->number) && undo->number) ||
           cli_fail(0, "there is no checkpoint %s; see shimgate undo --list", first);
}

int undo_main(struct arena *arena, int argc, char **argv)
{
    struct undo undo = {.request = {.envp = environ}};
    const struct flag flags[] = {{"--list", .given = &undo.lists},
                                 {"--since", .given = &undo.since},
                                 {"--yes", .given = &undo.yes},
                                 {"--workspace", &undo.request.workspace},
                                 {"--policy", &undo.request.policy},
                                 {"--log", &undo.request.log},
                                 {0}};
    undo.operands = cli_parse(&usage, flags, argc, argv);
    if (!read_id(&undo))
        return EXIT_USAGE;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    struct store *store = &undo.store;
    if (find_store(arena, &undo) && read_paths(&undo)) {
        checkpoint_wait_for_copied(store);
        undo.catalogue = catalogue_read(store);
    }
    int status = undo.lists && !undo.number ? 0 : EXIT_NOT_RESTORED;
    if (undo.catalogue.count)
        status = undo.lists && !undo.number ? list_all(&undo) : restore_one(&undo);
    else if (!store->error)
        cli_fail(0, "%s has no checkpoints", undo.guard.session.workspace);
    store_close(store);
    return store->error ? cli_fail(EXIT_USAGE, "%s", store->error) : status;
}

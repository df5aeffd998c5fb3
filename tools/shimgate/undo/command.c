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
    "  --workspace DIR  default: this one, or the nearest above it with checkpoints\n"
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

/* The stores that have checkpoints for this place, the one with the latest first. */
struct sources {
    struct undo **items;
    size_t count;
};

/* Returns the mistake or the failure, or NULL. */
static const char *add_source(struct arena *arena, struct sources *sources,
                              const struct undo *asked, const char *workspace)
{
    struct undo *undo = memcpy(ARENA_NEW(arena, struct undo, 1), asked, sizeof *asked);
    if (open_store(arena, undo, workspace)) {
        checkpoint_wait_for_copied(&undo->store);
        undo->catalogue = catalogue_read(&undo->store);
    }
    if (!undo->catalogue.count) {
        store_close(&undo->store);
        return undo->store.error;
    }
    size_t at = sources->count;
    ARENA_PUSH(arena, sources->items, sources->count, undo);
    for (; at && sources->items[at - 1]->catalogue.items->time < undo->catalogue.items->time; at--)
        sources->items[at] = sources->items[at - 1];
    sources->items[at] = undo;
    return NULL;
}

static const char *find_sources(struct arena *arena, struct sources *sources, struct undo *asked)
{
    open_store(arena, asked, asked->request.workspace);
    store_close(&asked->store);
    const struct session *session = &asked->guard.session;
    const char *workspace = session->workspace, *cwd = path_cwd(arena);
    const char *error = asked->store.error ?: add_source(arena, sources, asked, workspace);
    bool is_found = !asked->request.workspace && same_text(session->subfolder ?: workspace, cwd);
    if (error || !is_found)
        return error;
    for (char **each = store_subfolders(&asked->store); *each; each++) {
        bool is_near = path_beneath(cwd, *each) || path_beneath(*each, cwd);
        const char *problem = is_near ? add_source(arena, sources, asked, *each) : NULL;
        if (problem)
            cli_fail(0, "warning: %s", problem);
    }
    for (const char *above = workspace; !sources->count && !equal(above, "/");)
        add_source(arena, sources, asked, above = path_folder(arena, above));
    return NULL;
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

static void list_all(struct undo *undo)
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

static int restore_one(struct undo *undo, const struct checkpoint *checkpoint,
                       struct comparison comparison)
{
    struct store *store = &undo->store;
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

/* Paths are shown from the folder that a checkpoint is of. */
static void name_source(const struct sources *sources, const struct undo *source,
                        const struct undo *asked)
{
    const char *folder = source->guard.session.workspace;
    const char *rest = path_beneath(folder, asked->guard.session.workspace);
    if (sources->count > 1 || (rest && *rest))
        printf("In %s:\n", visible_text(source->store.arena, folder));
}

static int list_sources(const struct sources *sources, const struct undo *asked)
{
    bool has_listed = false;
    for (size_t i = 0; i < sources->count; i++) {
        if (!read_paths(sources->items[i]))
            continue;
        name_source(sources, sources->items[i], asked);
        list_all(sources->items[i]);
        has_listed = true;
    }
    return has_listed ? 0 : cli_fail(EXIT_USAGE, "%s", sources->items[0]->store.error);
}

/* From the first store that has the checkpoint and the paths. */
static int restore_from(const struct sources *sources, const struct undo *asked)
{
    for (size_t i = 0; i < sources->count; i++) {
        struct undo *source = sources->items[i];
        struct comparison comparison = {.store = &source->store};
        const struct checkpoint *checkpoint =
            read_paths(source) ? choose(source, &comparison.saved) : NULL;
        if (!checkpoint)
            continue;
        name_source(sources, source, asked);
        comparison.paths = source->paths;
        int status = restore_one(source, checkpoint, comparison);
        return source->store.error ? cli_fail(EXIT_USAGE, "%s", source->store.error) : status;
    }
    return cli_fail(EXIT_USAGE, "%s", sources->items[0]->store.error);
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
    struct sources sources = {0};
    const char *error = find_sources(arena, &sources, &undo);
    bool lists_all = undo.lists && !undo.number;
    if (error)
        return cli_fail(EXIT_USAGE, "%s", error);
    if (!sources.count && !read_paths(&undo))
        return cli_fail(EXIT_USAGE, "%s", undo.store.error);
    if (!sources.count)
        return cli_fail(lists_all ? 0 : EXIT_NOT_RESTORED, "%s has no checkpoints",
                        undo.guard.session.workspace);
    int status = lists_all ? list_sources(&sources, &undo) : restore_from(&sources, &undo);
    for (size_t i = 0; i < sources.count; i++)
        store_close(&sources.items[i]->store);
    return status;
}

/* shimgate trust: shows a project's committed policy, and records that a person accepts it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "policy/document/document.h"
#include "policy/review/examples.h"
#include "shim/session/workspace.h"
#include "tools/shimgate/cli.h"
#include "tools/shimgate/person.h"
#include "tools/shimgate/propose/save.h"

static const struct usage usage = {
    .help = "usage: shimgate trust [--yes | --revoke] [--policy FILE] [--workspace DIR]\n\n"
            "Shows this workspace's " PROJECT_POLICY " and the files that it includes, and asks\n"
            "whether agents started here are to use them. An edit to any of them ends the trust.\n"
            "Exits 0, 1 if the answer is no, or 2 on an error.\n\n"
            "  --yes      do not ask\n"
            "  --revoke   end the trust\n\n"
            "Example:\n"
            "  shimgate trust\n",
    .error_status = EXIT_USAGE,
};

/* The texts that were compiled. These are shown and recorded, whatever the files hold by then. */
struct reading {
    struct arena *arena;
    struct policy_source *files;
    size_t count;
};

static bool collect(void *context, const struct policy_source *file)
{
    struct reading *reading = context;
    if (file->text)
        ARENA_PUSH(reading->arena, reading->files, reading->count, *file);
    return file->text;
}

/* Returns the mistake that would keep an agent from starting, or NULL. */
static const char *read_project(struct reading *reading, const struct session_start *start,
                                const struct workspace_files *files)
{
    const struct session *session = &start->session;
    struct policy_layer layer = {{files->project}, collect, reading};
    if (!equal(files->folder, session->workspace))
        layer.subfolder = path_beneath(files->folder, session->workspace);
    struct compile_options options = {session->home, session->workspace, true, .layers = &layer,
                                      .layer_count = 1};
    struct compiled_policy compiled = session_compile_again(reading->arena, start, &options);
    const char *error = compiled.error;
    for (size_t i = 0; !error && i < compiled.example_count; i++)
        error = example_check(reading->arena, &compiled.policy, session, &compiled.examples[i]);
    return error;
}

static void show(struct arena *arena, const struct policy_source *file)
{
    printf("%s:\n", visible_text(arena, file->name));
    /* Lines end here where they do for the compiler, so none can hide in a comment. */
    const char *rest = document_clean(arena, file->text, file->length, &(struct document){0});
    unsigned number = 0;
    for (char *line; *rest && (line = list_next(arena, &rest, '\n'));) {
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        printf("%5u  %s\n", ++number, visible_text(arena, line));
        rest = rest ?: "";
    }
    putchar('\n');
}

static int trust(struct arena *arena, const struct session_start *start,
                 const struct workspace_files *files, bool yes)
{
    if (access(files->project, F_OK) != 0)
        return cli_fail(EXIT_USAGE, "%s: %s", files->project, strerror(errno));
    struct reading reading = {arena};
    const char *mistake = read_project(&reading, start, files);
    if (mistake)
        return cli_fail(EXIT_USAGE, "%s", mistake);
    struct text record = {.arena = arena};
    text_add(&record, TRUST_HEADER "\n");
    for (size_t i = 0; i < reading.count; i++) {
        show(arena, &reading.files[i]);
        text_format(&record, "%s\n", workspace_trust_line(arena, files->folder, &reading.files[i]));
    }
    puts("A project's policy can allow anything, and can switch off your own rules and settings.");
    if (!yes && !person_agrees(arena, "Trust it?")) {
        puts("Nothing was changed.");
        return 1;
    }
    int error = save_file(arena, files->trust, record.bytes);
    if (error)
        return cli_fail(EXIT_USAGE, "cannot write %s: %s", files->trust, strerror(error));
    printf("Trusted. It holds from the next start of an agent in %s.\n",
           visible_text(arena, files->folder));
    return 0;
}

/* Each policy that an agent started here would read. With none, the top's is said to be missing. */
static int trust_each(struct arena *arena, const struct session_start *start,
                      const struct workspace_files *files, bool yes)
{
    int worst = -1;
    for (const struct workspace_files *each = files; each->folder; each++) {
        int status = path_is_present(each->project) ? trust(arena, start, each, yes) : -1;
        worst = status > worst ? status : worst;
    }
    return worst < 0 ? trust(arena, start, files, yes) : worst;
}

static int revoke_trust(const struct workspace_files *files)
{
    for (; files->folder; files++)
        if (unlink(files->trust) != 0 && errno != ENOENT)
            return cli_fail(EXIT_USAGE, "cannot remove %s: %s", files->trust, strerror(errno));
    puts("It is not trusted, from the next start of an agent.");
    return 0;
}

int trust_main(struct arena *arena, int argc, char **argv)
{
    struct session_request request = {.envp = environ};
    bool yes = false, revokes = false;
    const struct flag flags[] = {
        {"--yes", .given = &yes},
        {"--revoke", .given = &revokes},
        {"--policy", .value = &request.policy},
        {"--workspace", .value = &request.workspace},
        {0},
    };
    if (*cli_parse(&usage, flags, argc, argv))
        return cli_fail(EXIT_USAGE, "trust takes no operands; name the folder with --workspace");
    const char *obstacle = person_obstacle(arena, "trust a policy");
    if (obstacle)
        return cli_fail(EXIT_USAGE, "%s", obstacle);
    struct session_start start = session_start(arena, &request);
    /* A mistake in the workspace's files must not stand in the way of mending it. */
    if (start.compiled.error)
        return cli_fail(EXIT_USAGE, "%s", start.error);
    if (start.no_rules)
        return cli_fail(EXIT_USAGE, "no project's policy can count here: %s", start.no_rules);
    const struct workspace_files *files = workspace_all_files(arena, environ, &start.session);
    return revokes ? revoke_trust(files) : trust_each(arena, &start, files, yes);
}

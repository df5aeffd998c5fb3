/* shimgate import: prints a policy made from other products' permission files. */
#include <stdio.h>

#include "policy/language/compile.h"
#include "tools/shimgate/cli.h"
#include "tools/shimgate/import/import.h"

static const struct usage usage = {
    .help = "usage: shimgate import [--from FORMAT] [--agent NAME] FILE...\n\n"
            "Prints a policy made from an agent's own permission files. What cannot be carried\n"
            "over exactly is listed on stderr and in comments. Exits 0, or 2 on an error.\n\n"
            "  --from FORMAT  claude (settings.json), codex (config.toml, .rules), gemini\n"
            "                 (settings.json, policy .toml), cloddsbot or openclaw\n"
            "                 (exec-approvals.json); default: detected\n"
            "  --agent NAME   whose section of exec-approvals.json to read\n\n"
            "Examples:\n"
            "  shimgate import ~/.claude/settings.json .claude/settings.json > policy\n"
            "  shimgate import ~/.codex/config.toml ~/.codex/rules/*.rules > policy\n"
            "  shimgate import --agent main ~/.openclaw/exec-approvals.json > policy\n",
    .error_status = EXIT_USAGE,
};

int import_main(struct arena *arena, int argc, char **argv)
{
    struct import import = {.arena = arena};
    const struct flag flags[] = {
        {"--from", .value = &import.format},
        {"--agent", .value = &import.agent},
        {0},
    };
    char **files = cli_parse(&usage, flags, argc, argv);
    if (import.format && !import_knows_format(import.format))
        return cli_fail(EXIT_USAGE, "\"%s\" is not a format; see shimgate import --help",
                        import.format);
    if (!*files)
        return cli_fail(EXIT_USAGE, "name a file to import, or - for standard input");
    for (; *files && !import.error; files++) {
        size_t length;
        const char *text = cli_read(arena, *files, POLICY_SIZE_LIMIT, &length);
        if (!text)
            return EXIT_USAGE;
        import_file(&import, equal(*files, "-") ? "stdin" : *files, text, length);
    }
    const char *policy = import_finish(&import);
    if (!policy)
        return cli_fail(EXIT_USAGE, "%s", import.error);
    fputs(policy, stdout);
    for (size_t i = 0; i < import.note_count; i++)
        cli_fail(0, "%s", import.notes[i]);
    return 0;
}

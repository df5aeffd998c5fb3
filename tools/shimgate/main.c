/* shimgate: picks the subcommand. */
#include <stdio.h>

#include "tools/shimgate/cli.h"

static const struct subcommand {
    const char *name;
    int (*main)(struct arena *arena, int argc, char **argv);
    const char *summary;
} subcommands[] = {
    {"run", run_main, "start an agent under the guard"},
    {"allow", allow_main, "turn a refusal into a rule for this workspace"},
    {"approve", approve_main, "answer an agent's requests, from another terminal"},
    {"trust", trust_main, "accept this project's .shimgate.policy, after reading it"},
    {"diff", diff_main, "show what a session or a call changed"},
    {"undo", undo_main, "take back what a call or the agent's editor did"},
    {"check", check_main, "judge a command without running it"},
    {"doctor", doctor_main, "test which layers of the guard work here"},
    {"import", import_main, "turn an agent's own permission files into a policy"},
    {"init", init_main, "write a starter policy for this project"},
    {"lint", lint_main, "find mistakes in a policy"},
    {"learn", learn_main, "turn the ring of an audited run into a policy"},
    {"preset", preset_main, "list the built-in presets, or print one"},
    {"inventory", inventory_main, "list the programs on PATH, with the verdict on each"},
};

static void print_help(FILE *out)
{
    fputs("usage: shimgate COMMAND [OPTION...]\n\n"
          "Guards the commands that an AI agent runs.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(out, "  %-10s %s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\nExamples:\n"
          "  shimgate run -- claude\n"
          "  shimgate check -c 'git push --force'\n\n"
          "shimgate COMMAND --help says more, and shimlog shows what was decided.\n",
          out);
}

int main(int argc, char **argv)
{
    if (argc < 2 || is_one_of(argv[1], "-h --help help")) {
        print_help(argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_USAGE : 0;
    }
    if (equal(argv[1], "--version")) {
        puts("shimgate " SHIMGATE_VERSION);
        return 0;
    }
    int error_status = equal(argv[1], "run") ? EXIT_RUN_ERROR : EXIT_USAGE;
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (equal(argv[1], subcommands[i].name))
            return tool_run("shimgate", error_status, subcommands[i].main, argc - 1, argv + 1);
    return cli_fail(EXIT_USAGE, "\"%s\" is not a command; see shimgate --help", argv[1]);
}

/* shimgate run: starts a command as a guarded agent. */
#include <string.h>

#include "policy/base/text.h"
#include "shim/isolation/launch.h"
#include "tools/shimgate/cli.h"
#include "tools/shimgate/run/launch.h"
#include "tools/shimgate/run/user.h"

static const struct usage usage = {
    .help =
        "usage: shimgate run [--policy FILE] [--log FILE] [--workspace DIR] [OPTION...]\n"
        "                    -- COMMAND...\n\n"
        "Runs COMMAND as the agent, and judges everything that it starts.\n"
        "Exits as COMMAND does, with 124 on a time-out, or with 125 if it cannot be guarded.\n\n"
        "  --isolate        run in a throw-away sandbox; only the workspace and the log last\n"
        "  --network        with --isolate: keep the network\n"
        "  --timeout TIME   end COMMAND and all it started after 30, 0.5, 5m or 2h\n"
        "  --user NAME      for root: run as that user\n"
        "  --no-supervisor  rely on the library alone, which static programs do not load\n\n"
        "Example:\n"
        "  shimgate run --policy ./policy -- claude\n",
    .error_status = EXIT_RUN_ERROR,
    .command_follows = true,
};

/* The flags among the original words, less the "--" that may end them. */
static char **only_flags(char **words, char *const *command)
{
    size_t count = vector_length(words) - vector_length(command);
    words[count && equal(words[count - 1], "--") ? count - 1 : count] = NULL;
    return words;
}

int run_main(struct arena *arena, int argc, char **argv)
{
    struct launch launch = {0};
    const char *user = NULL, *inside = NULL;
    bool isolate = false, network = false;
    char **words = memcpy(ARENA_NEW(arena, char *, argc), argv + 1, (size_t)argc * sizeof *argv);
    const struct flag flags[] = {
        {"--policy", .value = &launch.request.policy},
        {"--log", .value = &launch.request.log},
        {"--workspace", .value = &launch.request.workspace},
        {"--no-supervisor", .given = &launch.no_supervisor},
        {"--timeout", .value = &launch.timeout.text},
        {"--user", .value = &user},
        {"--isolate", .given = &isolate},
        {"--network", .given = &network},
        {INSIDE_FLAG, .value = &inside},
        {0},
    };
    launch.command = cli_parse(&usage, flags, argc, argv);
    if (!*launch.command)
        return cli_fail(EXIT_RUN_ERROR, "no command to run; see shimgate run --help");
    if (network && !isolate)
        return cli_fail(EXIT_RUN_ERROR, "--network goes with --isolate; to let a command use the "
                                        "network, give its rule `grant network`");
    if (!timeout_prepare(&launch.timeout))
        return EXIT_RUN_ERROR;
    const char *failure = user && !inside ? user_become(arena, user, &launch.request) : NULL;
    if (failure)
        return cli_fail(EXIT_RUN_ERROR, "--user %s: %s", user, failure);
    if (inside) {
        struct exec_words agent = {*launch.command, launch.command};
        launch.request.is_isolated = isolation_report_arrival(inside);
        sandbox_read_profile(arena, launch.request.workspace, &agent);
        launch.command = (char **)agent.argv;
    } else if (isolate) {
        return launch_isolated(arena, &launch, only_flags(words, launch.command), network);
    }
    return launch_agent(arena, &launch);
}

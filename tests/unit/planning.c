#include "tests/unit/planning.h"

#include <criterion/criterion.h>
#include <string.h>

#include "policy/base/text.h"
#include "policy/language/compile.h"
#include "tests/unit/scratch.h"

const struct plan *plan_commands(const char *policy, const char *commands)
{
    static const struct session session = {
        .home = "/none/home", .workspace = "/none/work", .temp = "/none/temp"};
    struct arena *arena = &scratch_arena;
    struct compiled_policy compiled = policy_compile(
        arena, builtin_presets(), &(struct policy_source){"p", policy, strlen(policy)},
        &(struct compile_options){session.home, session.workspace});
    cr_assert_null(compiled.error, "%s", compiled.error);
    struct judge judge = {arena,
                          compiled.policy,
                          &session,
                          &(struct lineage){.role = ROLE_AGENT},
                          {.cwd = session.workspace},
                          .assume_installed = true};
    const struct plan *plan = NULL;
    while (commands) {
        char **argv = ARENA_NEW(arena, char *, strlen(commands) + 1), **next = argv;
        for (char *word; (word = list_next(arena, &commands, ' ')) && !equal(word, ">");)
            *next++ = word;
        struct command command = command_from_argv(arena, NULL, argv, NULL);
        plan = plan_make(&judge, &command, judge_command(&judge, &command), PROGRAM_LOADED);
        judge.caller = &plan->decision->child;
    }
    return plan;
}

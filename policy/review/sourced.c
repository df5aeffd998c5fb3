/* Looking into sourced files. That is done only when a name would otherwise be refused. */
#include "policy/base/text.h"
#include "policy/review/walk.h"

enum {
    LARGEST_SOURCED_FILE = 4 << 20
};

static bool sets_unknown_path(const struct shell_word *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(words[i].text, "PATH=") && words[i].flags)
            return true;
    return false;
}

static void read_sourced(struct walk *walk, const char *path)
{
    struct arena *arena = walk->judge.arena;
    struct shell_source source = {.dialect = walk->judge.caller->dialect};
    source.text = path_read_regular_file(arena, path, LARGEST_SOURCED_FILE, &source.length);
    if (!source.text) {
        walk->sourced_changes_path = true;
        return;
    }
    struct shell_script script = shell_read(arena, &source);
    functions_collect(walk, &script);
    for (const struct shell_command *command = script.commands; command; command = command->next)
        walk->sourced_changes_path |=
            sets_unknown_path(command->assignments, command->assignment_count) ||
            sets_unknown_path(command->words, command->word_count);
}

bool sourced_may_redefine(struct walk *walk, const char *name)
{
    for (size_t i = walk->sourced_count; i-- && !walk->sourced[i].is_read; ++*walk->kept) {
        walk->sourced[i].is_read = true;
        read_sourced(walk, walk->sourced[i].path);
    }
    return function_exists(walk, name) ||
           (walk->sourced_changes_path &&
            policy_setting(&walk->judge.policy, SETTING_ALLOWS_PATHS));
}

#include "shim/admission/deadline.h"

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/explain.h"

struct notice {
    const struct guard *guard;
    struct record record;
};

static void report(struct arena *arena, int error_fd, const void *context)
{
    const struct notice *notice = context;
    struct text line = {.arena = arena};
    guard_append(arena, notice->guard, &notice->record);
    text_add_visible(&line, arena_format(arena,
                                         "shimgate: stopped `%s`: it ran past its time limit. Do "
                                         "less in one command, or ask the user for more time. [%s]",
                                         explain_command(arena, notice->record.argv),
                                         notice->record.detail));
    if (error_fd >= 0)
        guard_tell(arena, error_fd, line.bytes);
}

/* The host may have marked its own memory as not to be forked. */
static char **copy_words(struct arena *arena, char *const *words)
{
    size_t count = vector_length(words);
    char **copy = ARENA_NEW(arena, char *, count + 1);
    for (size_t i = 0; i < count; i++)
        copy[i] = arena_string(arena, words[i]);
    return copy;
}

int deadline_start(struct arena *arena, const struct guard *guard, const struct record *command,
                   struct watchdog *watchdog)
{
    struct notice *notice = ARENA_NEW(arena, struct notice, 1);
    *notice = (struct notice){guard, *command};
    notice->record.type = RECORD_TIMEOUT;
    notice->record.verdict = VERDICT_DENY;
    notice->record.reason = REASON_LIMIT;
    notice->record.argv = copy_words(arena, command->argv);
    watchdog->root = (int)command->pid;
    watchdog->report = report;
    watchdog->context = notice;
    return watchdog_start(arena, watchdog);
}

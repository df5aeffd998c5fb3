#include "policy/plan/blame.h"

#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/explain.h"
#include "policy/judge/narrowest.h"
#include "policy/judge/targets.h"

enum {
    LONGEST_LIST = 300
};

/* access() knows nothing of Landlock, so it gives the answer of the permissions alone. */
static bool permits(const char *path, int mode)
{
    return SYS(faccessat, AT_FDCWD, path, mode) == 0;
}

/* In a sticky folder, only the owner of a file or of the folder can take a name away. */
static bool is_stuck(const char *folder, const char *path)
{
    struct statx above, file;
    long user = SYS(geteuid);
    return sys_stat(AT_FDCWD, folder, 0, &above) == 0 && (above.stx_mode & S_ISVTX) &&
           sys_stat(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &file) == 0 && above.stx_uid != user &&
           file.stx_uid != user;
}

static bool permissions_allow(struct arena *arena, const char *path, unsigned needs)
{
    const char *folder = path_folder(arena, path);
    if ((needs & NEED_ENTRY) || ((needs & NEED_CREATE) && !permits(path, F_OK)))
        return permits(folder, W_OK | X_OK) && !is_stuck(folder, path);
    return permits(path, (needs & NEED_READ ? R_OK : 0) | (needs & NEED_WRITE ? W_OK : 0));
}

static bool is_unwritable(const struct judge *judge, const struct restriction *in_force,
                          const struct target *target)
{
    /* The kernel lets a program write to any terminal, and to a nameless file such as a pipe. */
    return (in_force->flags & RESTRICTED_WRITES) && !path_beneath(target->path, "/dev/pts") &&
           !(target->opens_as != target->path && !permits(target->path, F_OK)) &&
           target_is_outside(judge, target, &(struct grants){.items = in_force->items}) == YES;
}

/* A granted folder on the way to the guard's own files takes no new entry: see fence.h. */
static bool is_on_fence(const struct judge *judge, const struct restriction *in_force,
                        const char *path, unsigned needs)
{
    const struct session *session = judge->session;
    return (in_force->flags & RESTRICTED_WRITES) && (needs & (NEED_CREATE | NEED_ENTRY)) &&
           !path_beneath(path, session->workspace) && !path_beneath(path, session->temp) &&
           !path_beneath(path, session->second_temp) &&
           path_holds_any(path_folder(judge->arena, path), fenced_paths(judge));
}

static bool is_hidden(const struct judge *judge, const struct restriction *in_force,
                      const char *path, unsigned needs, bool has_failed)
{
    struct statx status;
    if (needs & NEED_REMOVE)
        return has_failed && hiding_place(judge, &in_force->items, path, true) &&
               !hiding_place(judge, &in_force->items, path_folder(judge->arena, path), false);
    return (needs & NEED_READ) && hiding_place(judge, &in_force->items, path, has_failed) &&
           (sys_stat(AT_FDCWD, path, 0, &status) < 0 || !S_ISDIR(status.stx_mode));
}

struct blame blame_file(const struct judge *judge, const char *path, unsigned needs)
{
    const struct lineage *caller = judge->caller;
    bool audits = caller->flags & LINEAGE_AUDITED;
    struct restriction in_force = caller->restriction;
    struct shell_word word = literal_word(path);
    struct target target = target_of(judge, &word, needs & NEED_ENTRY ? KEEP_LAST : FOLLOW_LAST);
    if (!target.path || in_force.gaps & GAP_FILES)
        return (struct blame){0};
    struct blame blame = {
        .path = needs & NEED_FOLDER ? arena_format(judge->arena, "%s/", target.path) : target.path,
        .is_ordinary = !audits && !permissions_allow(judge->arena, target.path, needs)};
    bool writes = needs & (NEED_WRITE | NEED_CREATE | NEED_ENTRY);
    bool is_own = path_is_beneath_any(target.path, judge->session->protected_paths);
    if (writes && is_unwritable(judge, &in_force, &target))
        blame.reason = is_own ? REASON_PROTECTED : REASON_OUTSIDE_WORKSPACE;
    else if (!audits && is_on_fence(judge, &in_force, target.path, needs))
        blame.reason = REASON_PROTECTED;
    else if (is_hidden(judge, &in_force, target.path, needs, !audits))
        blame.reason = REASON_HIDDEN;
    return blame;
}

static void add_paths(struct text *line, const char *words, const char **paths, size_t count)
{
    size_t start = line->length;
    for (size_t i = 0; i < count; i++) {
        if (line->length - start > LONGEST_LIST) {
            text_format(line, " and %zu more", count - i);
            break;
        }
        text_format(line, "%s%s", i ? ", " : words, paths[i]);
    }
    text_add(line, count ? "." : "");
}

static void add_limits(struct text *line, const struct judge *judge,
                       const struct restriction *in_force)
{
    struct confinement files = {0};
    if (in_force->flags & RESTRICTED_WRITES)
        plan_writable(judge, &in_force->items, &files);
    const struct word *word;
    for (unsigned slot = 0;
         (word = policy_next_item(&judge->policy, &in_force->items, ITEM_HIDE, &slot));)
        ARENA_PUSH(judge->arena, files.hidden, files.hidden_count, judge_word_path(judge, word));
    if (!(in_force->gaps & GAP_FILES)) {
        add_paths(line, " It could write only in ", files.writable, files.writable_count);
        add_paths(line, " It could not read ", files.hidden, files.hidden_count);
    }
    if (in_force->network == NETWORK_KEEPER && !(judge->session->flags & SESSION_SUPERVISED))
        text_add(line, " It had no network, not even localhost: such a program gets that only from "
                       "the supervisor, which this session lacks.");
    else if (in_force->network != NETWORK_OPEN)
        text_add(line, in_force->network == NETWORK_NONE ? " It had no network."
                       : in_force->network == NETWORK_LOOPBACK
                           ? " It had only a private loopback network."
                           : " It could reach only the destinations that it is granted.");
}

const char *blame_unseen(const struct judge *judge, const struct plan *plan, char *const *argv)
{
    const struct decision *decision = plan->decision;
    /* Programs such as rg answer "no" with their exit status. */
    if (!executable_bypasses_libc(&decision->loaded) || decision->through_loader ||
        (decision->invocation && invocation_has_category(decision->invocation, "inspection")))
        return NULL;
    struct text limits = {.arena = judge->arena}, line = {.arena = judge->arena};
    add_limits(&limits, judge, &decision->child.restriction);
    if (!limits.length)
        return NULL;
    text_format(
        &line,
        "shimgate: note: `%s` failed, and the guard cannot see what the kernel refuses a %s "
        "program.",
        explain_command(judge->arena, argv), decision->loaded.is_go ? "Go" : "static");
    text_add_visible(&line, limits.bytes);
    text_add(&line, " If it needs more, ask the user.");
    return line.bytes;
}

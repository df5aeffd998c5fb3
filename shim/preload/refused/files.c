#include "shim/preload/refused/files.h"

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/preload/current.h"
#include "shim/preload/refused/refused.h"
#include "shim/preload/runtime/scratch.h"

unsigned needs_of_open(int flags)
{
    int mode = flags & O_ACCMODE;
    if (flags & O_PATH)
        return 0;
    if ((flags & O_TMPFILE) == O_TMPFILE)
        return NEED_WRITE | NEED_FOLDER;
    return (mode != O_WRONLY ? NEED_READ : 0) |
           (mode != O_RDONLY || (flags & O_TRUNC) ? NEED_WRITE : 0) |
           (flags & O_CREAT ? NEED_CREATE : 0);
}

static const char *path_of(struct arena *arena, const struct file_use *use)
{
    const char *path = use->path;
    if (!path || !*path)
        return NULL;
    return *path == '/' || use->folder == AT_FDCWD
               ? path
               : arena_format(arena, "/proc/self/fd/%d/%s", use->folder, path);
}

static struct blame blame_use(const struct judge *judge, const struct file_use *use)
{
    const char *path = path_of(judge->arena, use);
    return path ? blame_file(judge, path, use->needs) : (struct blame){0};
}

struct opening {
    struct file_use uses[2];
    bool is_refused;
};

/* A file that gets another name can be read and written by that one. */
static const struct decision *judge_use(const struct judge *judge, const struct file_use *use,
                                        bool is_renamed)
{
    const char *path = path_of(judge->arena, use);
    bool reads = is_renamed || (use->needs & NEED_READ);
    bool writes = is_renamed || (use->needs & (NEED_WRITE | NEED_CREATE | NEED_ENTRY));
    if (!path || !(reads || writes) || (use->needs & NEED_FOLDER))
        return NULL;
    return judge_opened(judge, path, use->needs & NEED_ENTRY ? KEEP_LAST : FOLLOW_LAST, reads,
                        writes);
}

static const struct decision *judge_uses(struct arena *arena, const struct guard *guard,
                                         const struct file_use *uses)
{
    struct attempt attempt = {.viewpoint.cwd = path_cwd(arena)};
    struct judge judge = guard_judge(arena, guard, &attempt);
    return judge_use(&judge, &uses[0], uses[1].path) ?: judge_use(&judge, &uses[1], false);
}

/* A program opens many files, so it looks for saved rules only before it refuses one. */
static void judge_opening(struct arena *arena, void *context)
{
    struct opening *opening = context;
    const struct guard *guard = current_guard(arena);
    const struct decision *refusal =
        guard->error || !judge_uses(arena, guard, opening->uses)
            ? NULL
            : judge_uses(arena, guard_current(arena, guard), opening->uses);
    opening->is_refused = refusal;
    if (refusal && refusal->rule)
        refused_by_rule(refusal->rule, refusal->detail);
    else if (refusal)
        refused_note(refusal->reason, refusal->detail);
}

bool refuses_file(struct file_use first, struct file_use second)
{
    int saved_errno = errno;
    struct opening opening = {{first, second}, .is_refused = true};
    scratch_run(judge_opening, &opening);
    errno = opening.is_refused ? EACCES : saved_errno;
    return opening.is_refused;
}

static void judge_call(struct arena *arena, void *context)
{
    const struct file_use *uses = context;
    const struct guard *guard = current_guard(arena);
    if (guard->error || !guard->process.lineage.restriction.flags ||
        guard_enforces(guard) == refused_audits)
        return;
    struct attempt attempt = {.viewpoint.cwd = path_cwd(arena)};
    struct judge judge = guard_judge(arena, guard_current(arena, guard), &attempt);
    const struct blame blames[] = {blame_use(&judge, &uses[0]), blame_use(&judge, &uses[1])};
    for (size_t i = 0; i < COUNT_OF(blames); i++)
        if (blames[i].reason && !blames[0].is_ordinary && !blames[1].is_ordinary)
            refused_note(blames[i].reason, blames[i].path);
}

void refused_file(struct file_use first, struct file_use second)
{
    int saved_errno = errno;
    ensure_loaded();
    scratch_run(judge_call, (struct file_use[]){first, second});
    errno = saved_errno;
}

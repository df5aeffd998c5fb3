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

static struct blame blame_use(const struct judge *judge, const struct file_use *use)
{
    const char *path = use->path;
    if (!path || !*path)
        return (struct blame){0};
    if (*path != '/' && use->folder != AT_FDCWD)
        path = arena_format(judge->arena, "/proc/self/fd/%d/%s", use->folder, path);
    return blame_file(judge, path, use->needs);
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

#include "tools/keeper/task.h"

#include <stdlib.h>
#include <string.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"

enum {
    HAS_MOUNT_ID = 0x1000
};

const char *task_path(struct arena *arena, int tid, const char *name)
{
    return arena_format(arena, "/proc/%d/%s", tid, name);
}

/* The number at `index` on a line, or the last if there are fewer. */
static unsigned long field(const char *status, const char *label, unsigned index)
{
    char *at = strstr(status, label);
    unsigned long value = 0;
    for (at = at ? at + strlen(label) : NULL; at && *at == '\t'; index--) {
        value = strtoul(at, &at, 10);
        if (!index)
            break;
    }
    return value;
}

bool task_read(struct arena *arena, int tid, struct task *task)
{
    const char *status = process_file(arena, (uint32_t)tid, "status", &(size_t){0});
    *task = (struct task){
        .pid = (int)field(status, "\nTgid:", 0),
        .ppid = (int)field(status, "\nPPid:", 0),
        .tracer = (int)field(status, "\nTracerPid:", 0),
        .own_pid = (int)field(status, "\nNStgid:", UINT32_MAX),
        .uid = (uint32_t)field(status, "\nUid:", 0),
    };
    task->own_pid = task->own_pid ? task->own_pid : task->pid;
    return task->pid;
}

/* A mount belongs to one namespace, so the same mount means the same files beneath it. */
static bool has_our_root(struct arena *arena, int tid)
{
    struct statx ours, its;
    return sys_stat(AT_FDCWD, "/", 0, &ours) == 0 && (ours.stx_mask & HAS_MOUNT_ID) &&
           sys_stat(AT_FDCWD, task_path(arena, tid, "root"), 0, &its) == 0 &&
           ours.stx_mnt_id == its.stx_mnt_id && ours.stx_ino == its.stx_ino;
}

struct viewpoint task_viewpoint(struct arena *arena, int tid)
{
    struct viewpoint viewpoint = {.pid = tid, .same_root = has_our_root(arena, tid)};
    viewpoint.cwd = task_cwd(arena, &viewpoint);
    return viewpoint;
}

const char *task_cwd(struct arena *arena, const struct viewpoint *viewpoint)
{
    int error;
    const char *cwd = path_read_link(arena, task_path(arena, viewpoint->pid, "cwd"), &error);
    if (viewpoint->same_root)
        return cwd;
    const char *root = path_read_link(arena, task_path(arena, viewpoint->pid, "root"), &error);
    const char *rest = path_beneath(cwd, root);
    return rest && !*rest ? "/" : rest;
}

bool task_image(struct arena *arena, int tid, struct digest *image)
{
    size_t size;
    const char *vector = process_file(arena, (uint32_t)tid, "auxv", &size);
    *image = digest_of(vector, size);
    return size;
}

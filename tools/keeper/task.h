/* What /proc says of a thread. */
#pragma once

#include "policy/base/digest.h"
#include "policy/files/path.h"
#include "shim/process/process.h"

struct task {
    int pid, ppid, tracer;
    int own_pid; /* as it sees itself, in its own PID namespace */
    uint32_t uid;
};

bool task_read(struct arena *arena, int tid, struct task *task);

const char *task_path(struct arena *arena, int tid, const char *name);

struct viewpoint task_viewpoint(struct arena *arena, int tid);

/* From its own root, as the viewpoint found that. NULL if it cannot be told. */
const char *task_cwd(struct arena *arena, const struct viewpoint *viewpoint);

/* Names the exec that the thread descends from: a digest of the auxiliary vector, which holds
 * random addresses and which fork copies. */
bool task_image(struct arena *arena, int tid, struct digest *image);

/* The files that a process has open, as /proc shows them. */
#pragma once

#include "policy/base/sys.h"
#include "policy/files/path.h"

/* Whether a link in /proc/PID/fd is open for writing. If so, `file` describes what it leads to. */
bool descriptor_is_writable(const char *link, struct statx *file);

/* Whether a device is the process's controlling terminal, or a writable standard stream of it. */
bool is_own_terminal(struct arena *arena, const struct viewpoint *process, const char *path);

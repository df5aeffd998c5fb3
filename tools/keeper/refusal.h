/* Getting a refusal to the refused process's stderr. */
#pragma once

#include "tools/keeper/tracee.h"

/* Fails the exec with EACCES, or ends the process with 126 as a shell would for its string.
 * `line` may be NULL. */
void refuse_exec(struct tracee *tracee, int pid, const char *line, bool exits);

/* Kills a program that is loaded and has not run. `line` may be NULL. */
void refuse_loaded(struct tracee *tracee, int pid, const char *line);

/* For a process that is running. It hears nothing if its stderr cannot be reached. */
void tell_process(struct arena *arena, int pid, const char *line);

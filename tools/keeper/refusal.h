/* Getting a refusal to the refused process's stderr. */
#ifndef TOOLS_KEEPER_REFUSAL_H
#define TOOLS_KEEPER_REFUSAL_H

#include "tools/keeper/tracee.h"

/* Fails the exec with EACCES, or ends the process with 126 as a shell would for its string.
 * `line` may be NULL. */
void refuse_exec(struct tracee *tracee, int pid, const char *line, bool exits);

/* Kills a program that is loaded and has not run. `line` may be NULL. */
void refuse_loaded(struct tracee *tracee, int pid, const char *line);

#endif

/* What confinement refuses a running program, told to the log and to the model. */
#pragma once

#include "policy/base/arena.h"
#include "policy/judge/verdict.h"

/* Records that this process was refused `detail`, a path or host:port, unless that only repeats
 * earlier records. If the process then fails, the last refusal is explained on standard error.
 * In audit mode it is only recorded. Keeps errno, and is safe in any thread. */
void refused_note(enum reason reason, const char *detail);

/* The same, for a file that a rule with `when-opened` refuses. */
struct statement;
void refused_by_rule(const struct statement *rule, const char *path);

/* For a refusal that only the keeper sees and records. If the process fails, `find` is asked for a
 * destination that was refused, or NULL. */
void refused_ask_at_exit(const char *(*find)(struct arena *arena, enum reason *reason));

/* The process is about to exit with this status. Explains its last refusal, once, if it failed. */
void refused_tell(int status);
void refused_tell_at_exit(void);

/* Writes a line to standard error. Keeps errno. */
void refused_print(const char *line);

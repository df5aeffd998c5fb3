/* The keeper's threads, for jobs that block: in the resolver, in ptrace, on git or on a person's
 * answer. Each job gets a thread at once, so a slow one holds up no other. */
#pragma once

#include "policy/base/arena.h"

/* The arena is the job's own. If it runs out, the job is cut short. */
typedef void job_function(struct arena *arena, void *context);

/* Returns an errno. A thread has every signal blocked that its maker has. */
int pool_run(job_function *run, void *context);

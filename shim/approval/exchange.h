/* Putting a question to the approver, and waiting for the reply. */
#pragma once

#include "policy/judge/judge.h"
#include "shim/approval/question.h"
#include "shim/process/process.h"

struct outcome {
    struct reply reply;  /* the id is empty unless the approver replied */
    const char *problem; /* with REASON_NO_APPROVER: a sentence, unless there simply is none */
};

/* `subject` is the process that it is about, or 0 for this one. Keeps no descriptor. */
struct outcome exchange(struct arena *arena, const struct session *session,
                        const struct question *question, int subject);

/* The nearest of a process and its ancestors that can be seen to have the library or a session's
 * variable; or 0. */
uint32_t guarded_ancestor(struct arena *arena, struct process process);

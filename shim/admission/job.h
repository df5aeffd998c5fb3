/* One admission in progress, for the files of this folder. */
#pragma once

#include "shim/admission/admit.h"

struct job {
    struct arena *arena;
    const struct guard *guard;
    const struct attempt *attempt;
    struct admission *admission;
    bool is_unwrapped; /* the attempt was taken out of an exec of bubblewrap */
    bool is_put_off;   /* the library admits it later: inside its sandbox, or as it loads */
};

/* prepare.c: sets the plan, the child's state and its environment, with no effect. */
void job_prepare(struct job *job);

/* prepare.c: puts a refusal in the place of the decision, unless that already is one. */
void job_overrule(struct job *job, enum reason reason, const char *detail);

/* prepare.c: has the program start with its caller's state, so that it judges itself as
 * it loads. */
void job_put_off(struct job *job, struct stamp stamp);

/* withheld.c: adds to the plan's edits the withheld variables that the command is granted. */
void job_restore_withheld(const struct job *job, const struct judge *judge, struct plan *plan);

/* authority.c: adds to the plan's edits what makes clients trust the keeper. It may overrule. */
void job_trust_authority(struct job *job, const struct judge *judge, struct plan *plan);

/* foresee.c: the errno with which the exec would fail, or 0. */
int exec_would_fail(const struct attempt *attempt, const struct executable *file,
                    char *const *envp);
bool kernel_forbids(const char *path);

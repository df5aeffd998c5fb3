/* The agent's own file calls. They are judged as a shell's redirects are, except in the places that
 * are the agent's own (policy/judge/agent_places.h, learned.h). The library's hooks and the
 * supervisor's trap both come here. */
#pragma once

#include "policy/judge/targets.h"
#include "policy/plan/blame.h"
#include "shim/guard/guard.h"

/* Whether this process is an agent whose file calls are to be judged here. A shell has hooks of its
 * own. */
bool agent_files_are_judged(const struct guard *guard);

struct agent_call {
    struct viewpoint viewpoint;
    struct file_use uses[2];
    struct target targets[2]; /* filled in for each use that comes without one */
    /* Describes the process, with its variables. Few calls need that. */
    struct attempt (*describe)(struct arena *arena, const struct viewpoint *viewpoint);
};

/* Judges the call, and records a refusal. Returns its errno, or 0 if it may go ahead. */
int agent_call_admit(struct arena *arena, const struct guard *guard, struct agent_call *call);

/* The agent's own folder that it points a program of its own at, as it does git to keep snapshots;
 * or NULL. `decision` is the one made without that folder. */
const char *agent_folder_for(const struct judge *judge, const struct attempt *attempt,
                             const struct decision *decision);

/* Whether the file, in a folder of the agent's own, is of the kind in which a wrapper leaves the
 * shell's folder or a command's status. */
bool agent_keeps_note_in(const struct judge *judge, const char *path);

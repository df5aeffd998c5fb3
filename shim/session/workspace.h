/* What one workspace adds to the policy: the project's committed file, once a person has trusted
 * it, the user's own rules for it, and the folders of --add-dir. */
#pragma once

#include "shim/session/session.h"

#define PROJECT_POLICY ".shimgate.policy"
#define TRUST_HEADER "shimgate-trust 1"

/* The rules and the record of trust lie beside the user's policy, under a name made from the
 * workspace's path. They are NULL if there is no home, and all are if there is no workspace. */
struct workspace_files {
    const char *folder, *project, *rules, *trust;
};

struct workspace_files workspace_files(struct arena *arena, char *const *envp,
                                       const char *workspace);

/* Those of the workspace, then of each folder on the way down to where the agent started. Any of
 * these may once have been a workspace itself. The last has no `folder`. */
const struct workspace_files *workspace_all_files(struct arena *arena, char *const *envp,
                                                  const struct session *session);

/* A record of trust is TRUST_HEADER, then this line for each file of the project's policy. */
const char *workspace_trust_line(struct arena *arena, const char *workspace,
                                 const struct policy_source *file);

/* Compiles the policy again with what the workspace adds, if anything. */
void workspace_add_layers(struct arena *arena, struct session_start *start,
                          const struct session_request *request, struct compile_options options);

/* The pipe of a process substitution, as the outer command meets it. */
#pragma once

#include "policy/judge/judge.h"

/* Whether `path` names a pipe that a shell hook took all permissions from, which it does to that of
 * a refused process substitution so that nothing takes it for empty. */
bool pipe_is_spoilt(const struct judge *judge, const char *path);

/* Refuses a command that a shell hands a process substitution which is not granted. */
void refuse_substituted_pipes(const struct judge *judge, const struct command *command,
                              struct decision *decision);

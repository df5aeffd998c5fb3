/* Starting a session and its ring. */
#pragma once

#include "shim/guard/attempt.h"
#include "shim/session/session.h"

struct beginning {
    const char *session_variable; /* NULL if there is an error */
    const char *error;
    char **warnings; /* NULL-terminated: what the person should hear as the agent starts */
};

struct beginning guard_begin(struct arena *arena, const struct session_start *start);

/* Records that a preloaded program was stopped, because its session could not begin. */
void guard_record_no_beginning(struct arena *arena, const struct session *session,
                               const struct attempt *attempt, const char *error);

/* The kernel's, or less if the policy says so. */
unsigned guard_landlock_abi(const struct policy *policy);
bool guard_confines_files(const struct policy *policy);

/* Whether the kernel is to hold any command to anything. */
bool guard_confines(const struct policy *policy);

/* Starting a session and its ring. */
#pragma once

#include "shim/session/session.h"

struct beginning {
    const char *session_variable; /* NULL if there is an error */
    const char *error;
    int keeper_socket; /* listening, for the caller to hand to the keeper; or negative */
    char **warnings;   /* NULL-terminated: what the person should hear as the agent starts */
    struct session_start start;
};

struct beginning guard_begin(struct arena *arena, const struct session_request *request);

/* The kernel's, or less if the policy says so. */
unsigned guard_landlock_abi(const struct policy *policy);
bool guard_confines_files(const struct policy *policy);

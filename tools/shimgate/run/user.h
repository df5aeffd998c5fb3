#pragma once

#include "shim/session/session.h"

/* run --user: becomes that user for good, with the user's groups and home. The policy stays the
 * one that the caller would have had. Returns NULL, or why it cannot. */
const char *user_become(struct arena *arena, const char *name, struct session_request *request);

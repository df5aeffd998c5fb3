/* The hooks' part in judging the agent's own file calls: see shim/guard/agent_files.h. They judge
 * its reads, and its writes too where no supervisor does. All of these keep errno unless they
 * refuse. */
#pragma once

#include <sys/socket.h>

#include "policy/plan/blame.h"

/* Set at load. */
extern bool agent_is_judged;

enum trap_state {
    TRAP_IF_ANY,
    TRAP_IS_DEAD
};

/* Before a call. */
bool agent_may_call(const struct file_use uses[2], enum trap_state trap);

/* After an open for reading. If it may not, `fd` is closed. */
bool agent_may_read(const struct file_use *use, int fd);

void agent_connects(const struct sockaddr *address, size_t size);

/* For any process: whether a call that failed with EINTR can only have waited for the supervisor.
 */
bool was_interrupted_in_trap(struct file_use use);

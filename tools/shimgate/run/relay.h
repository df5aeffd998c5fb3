/* Standing in for the agent: its signals go to it, and its stops and its end become our own. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct relay {
    pid_t agent;
    int reports; /* where the agent's parent sends wait statuses, if we are not its parent; or -1 */
    int signals;
    sigset_t caller_mask;
    bool caller_ignores_children;
};

/* Before any fork: holds every signal back, and adopts orphans. False with errno set. */
bool relay_prepare(struct relay *relay);

/* In the agent: leaves signals as our caller set them. */
void relay_restore(const struct relay *relay);

/* Reaps children until the agent ends. Returns its exit status, or 128 plus its signal. */
int relay_wait(struct relay *relay);

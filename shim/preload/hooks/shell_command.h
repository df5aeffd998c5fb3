/* What system and popen share. */
#pragma once

#include "shim/preload/spawn.h"

#define SHELL_PATH "/bin/sh"

/* Starts "sh -c COMMAND". Returns 0 or an errno. */
int spawn_shell(struct spawn_request *request, const char *command, int *pid);

/* The wait status, or -1 with errno set. */
int wait_for_shell(int pid);

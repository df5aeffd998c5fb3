/* What the library refuses a confined command itself, since Landlock cannot. Both record a refusal,
 * and keep errno. */
#pragma once

#include <stdbool.h>

/* With no path, the file is `folder` itself. */
bool refuses_attributes(int folder, const char *path, bool keeps_link);

/* For a path in /dev/pts. Landlock cannot tell the user's terminals from those that a command
 * makes, which have no file as it starts. */
bool refuses_terminal(const char *path);

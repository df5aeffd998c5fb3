/* shimgate check --tool-calls: judges each <tool>name|args</tool> in a model's output. */
#pragma once

#include "tools/shimgate/dry_run.h"

/* Reads `file`, or standard input for NULL or "-". Returns the exit status. */
int check_tool_calls(const struct dry_run *dry_run, const char *file, bool json, bool strict);

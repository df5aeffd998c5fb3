/* shimgate check --expect: a file of commands, each with the verdict that it should get. */
#pragma once

#include "tools/shimgate/dry_run.h"

/* Returns the exit status. */
int check_expected(const struct dry_run *dry_run, const char *file, bool json, bool strict);

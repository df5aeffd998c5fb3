/* What the shell reader's tests share. */
#pragma once

#include "policy/base/text.h"
#include "policy/shell/reader.h"

#define TEST_HOME "/home/u"

extern struct arena shell_arena;
void release_shell_arena(void);

struct shell_script read_as(enum shell_dialect dialect, const char *text);

/* Runs the dialect's real shell with `options` and -c. Returns its output; NULL if it failed. */
char *run_real_shell(enum shell_dialect dialect, const char *options, const char *text);

/* A folder and an arena for one test. Use as .init and .fini. */
#pragma once

#include "policy/base/arena.h"

extern struct arena scratch_arena;
extern const char *scratch_folder; /* resolved; also the working directory */

void scratch_enter(void);
void scratch_leave(void);
void scratch_write(const char *path, const char *text);

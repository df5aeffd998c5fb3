/* The program that has the keeper in it, and how the library hands a first process over to it. */
#pragma once

#include "policy/base/arena.h"

/* Flags of `shimgate run`: the file that the first process ran, and its LD_PRELOAD. */
#define PRELOADED_FLAG "--preloaded"
#define PRELOAD_LIST_FLAG "--preload-list"

/* The shimgate that belongs to the library at this resolved path, or NULL. */
const char *keeper_program(struct arena *arena, const char *library);

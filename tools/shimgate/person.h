/* For the subcommands that only a person may use. */
#pragma once

#include "policy/base/arena.h"

/* Why this process may not be a person's, as in "a guarded process cannot ACTION"; or NULL. */
const char *person_obstacle(struct arena *arena, const char *action);

/* The name to put on record. */
const char *person_name(struct arena *arena);

/* Prints the question, and reads a line of standard input. It is empty at the end of that. */
const char *person_answer(struct arena *arena, const char *question);

/* Only "y" and "yes" agree. */
bool answer_is_yes(const char *answer);
bool person_agrees(struct arena *arena, const char *question);

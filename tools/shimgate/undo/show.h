/* Inner: what shimgate undo prints. */
#pragma once

#include "tools/shimgate/undo/undo.h"

/* Its number, time and command, on one line. */
void show_heading(const struct checkpoint *checkpoint);

/* A few lines for the list. `changes` is NULL if they cannot be told. */
void show_summary(struct arena *arena, const struct checkpoint *checkpoint,
                  const struct restoration *changes);

/* A line for each thing that would be restored, and for each that was skipped. */
void show_changes(const struct store *store, const struct restoration *changes);

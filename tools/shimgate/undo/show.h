/* Inner: what shimgate undo prints. */
#pragma once

#include "tools/shimgate/undo/undo.h"

void show_heading(const struct checkpoint *checkpoint);

/* The changes are those of its step, or else all that came since. */
void show_summary(struct arena *arena, const struct checkpoint *checkpoint, struct changes changes,
                  bool is_step);

void show_restoration(struct store *store, const struct restoration *restoration);

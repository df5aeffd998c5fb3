/* Telling the log and the person what was saved, and what was not. */
#pragma once

#include "tools/checkpoint/picture.h"
#include "tools/checkpoint/queue.h"

/* Records the checkpoint and each file that changed after it. */
queue_listener saved_record_step;

/* `call` may be NULL. */
void saved_record_failure(struct arena *arena, const struct guard *guard, const char *call,
                          const char *cause);

void saved_tell_failure(struct arena *arena, const char *cause);
void saved_tell_skipped(struct arena *arena, struct picture *picture);

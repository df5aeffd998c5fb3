/* run --log-fd: the session's records as JSON Lines on a descriptor, for a container's log. */
#pragma once

#include "policy/judge/judge.h"

struct stream;

/* Before the agent starts, which then does not inherit a descriptor above 2. Returns NULL after
 * saying why it cannot be done. */
struct stream *stream_open(struct arena *arena, const char *descriptor,
                           const struct session *session);

/* -1 for NULL. */
int stream_descriptor(const struct stream *stream);

/* After the launcher's last fork. Both do nothing with NULL. */
void stream_start(struct stream *stream);

/* Writes the rest. */
void stream_finish(struct stream *stream);

/* Passing bytes between a command and its destination, without reading them. */
#pragma once

#include <stdint.h>

/* The event loop goes on with copies of both, until both directions have ended. At most `most_sent`
 * bytes go from `inner` to `outer`. If either side fails, the other is reset. */
void relay_start(int inner, int outer, uint64_t most_sent);

/* Passing bytes between a command and its destination, without reading them. */
#pragma once

#include <stdint.h>

/* Returns when both directions have ended. At most `most_sent` bytes go from `inner` to `outer`.
 * If either side fails, closing the other then resets it. */
void relay(int inner, int outer, uint64_t most_sent);

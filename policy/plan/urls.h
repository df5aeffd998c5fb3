/* The URLs among a command's words, where a `means url` marks them. */
#pragma once

#include "policy/judge/judge.h"

/* Refuses a command, or under `on-miss ask` asks about it, if it names a remote host that it could
 * not reach. This only tells early what the keeper would do. Sets `decision->ungranted`. */
void judge_urls(const struct judge *judge, struct decision *decision);

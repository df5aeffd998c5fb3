/* Saving the rules of an allow-always. */
#pragma once

#include "tools/shimgate/approve/proposal.h"
#include "tools/shimgate/approve/request.h"

/* Adds them to the asker's policy, and to its session's list in the open RING.d. Each file is
 * replaced whole or not at all. Returns what went wrong, or NULL. */
const char *save_rules(struct request *request, const struct standing_rules *list, int ring_folder,
                       const char *user);

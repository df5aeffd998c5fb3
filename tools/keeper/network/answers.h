/* What a person has said of destinations. An answer holds for as long as its process lives. */
#pragma once

#include "tools/keeper/client.h"

/* Asks, unless the client's process has an answer already or is waiting for one. */
bool answers_permit(const struct client *client, const struct destination *destination);

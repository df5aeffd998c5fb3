/* The addresses that stand for names, so that a connection can be judged by its name. They lie in
 * 198.18.0.0/15, which is set aside for benchmarks. */
#pragma once

#include "tools/keeper/client.h"

/* Replies with an address of `hints`' family, or refuses. Asks no resolver. */
void names_look_up(struct client *client, const char *name, const union socket_address *hints);

/* What a command means by an address: a name, or the address itself. */
struct destination names_meaning(const union socket_address *address);

/* The addresses that stand for names, so that a connection can be judged by its name. They lie in
 * 198.18.0.0/15, which is set aside for benchmarks. */
#pragma once

#include "tools/keeper/client.h"

/* Replies with an address of `hints`' family, or refuses. Asks no resolver. */
void names_look_up(struct client *client, const char *name, const union socket_address *hints);

/* What a command means by an address: a name, or the address itself. */
struct destination names_meaning(const union socket_address *address);

/* An address on the loopback that means this host. A relay listens there, so a program that asks
 * for its peer's address and connects to that again, as FTP does, reaches the same host. */
struct destination names_alias(struct arena *arena, const struct destination *destination);

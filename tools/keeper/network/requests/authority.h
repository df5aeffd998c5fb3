/* The session's certificate authority, and the keeper's two sides of TLS. The keys never leave the
 * keeper's memory. OpenSSL is not touched until a command needs the authority. */
#pragma once

#include <openssl/types.h>

#include "tools/keeper/client.h"

/* As the keeper starts: notes what the agent trusts, if the policy has either grant. */
void authority_prepare(const struct guard *guard);

/* Makes the authority and writes the files of shim/keeper/authority.h, or refuses the client. */
void authority_publish(struct client *client);

/* Removes those files, given the path of a keeper's socket. */
void authority_withdraw(const char *keeper);

/* Both are for the loop's thread, and return NULL if they fail. The first answers as the host, and
 * the second verifies it. */
SSL *authority_answer_as(const struct destination *host);
SSL *authority_call(const struct destination *host);

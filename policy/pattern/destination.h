/* A place on the network, as a grant names it or a command asks for it. */
#pragma once

#include <stdint.h>

#include "policy/base/arena.h"

enum {
    LONGEST_HOST_NAME = 253
};

/* The words of a grant that stand for destinations found as the session starts. */
#define DESTINATION_SETS "$MIRRORS $REMOTES"

enum host_kind {
    HOST_NAME,
    HOST_DOMAIN, /* every name beneath this one */
    HOST_ADDRESS,
    HOST_LOOPBACK, /* this machine, by any of its loopback names or addresses */
};

struct destination {
    enum host_kind kind;
    uint16_t port;       /* 0 for any, or for one that is not known yet */
    uint8_t address[16]; /* of HOST_ADDRESS and HOST_LOOPBACK; IPv4 is mapped into IPv6 */
    char name[LONGEST_HOST_NAME + 1]; /* in lower case, with no dot at its end */
};

/* Reads "host", "host:port", "*.domain", an address or "[address]:port". Returns NULL, or what is
 * wrong with the text. */
const char *destination_read(const char *text, struct destination *destination);

/* The host and port of a URL. One with no scheme counts as http. False if it names no host. */
bool destination_of_url(struct arena *arena, const char *url, struct destination *destination);

/* `size` is 4 or 16. */
struct destination destination_of_address(const void *address, size_t size, uint16_t port);

bool destination_is_ipv4(const struct destination *destination);
bool destination_is_link_local(const struct destination *destination);

/* Whether the grant includes `wanted`; or, if that has no port, some port of its host. */
bool destination_covers(const struct destination *grant, const struct destination *wanted);

/* As `grant connect` would name it. */
const char *destination_text(struct arena *arena, const struct destination *destination);

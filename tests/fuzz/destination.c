/* Any text as a destination or a URL: what is read must print as something that reads the same, and
 * an address must mean what it means to libc. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "policy/base/text.h"
#include "policy/pattern/destination.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(struct arena *arena, const struct destination *read)
{
    const char *text = destination_text(arena, read);
    struct destination again;
    if (destination_read(text, &again) || !equal(destination_text(arena, &again), text) ||
        again.kind != read->kind ||
        (read->kind != HOST_DOMAIN && !destination_covers(&again, read)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    const char *text = arena_copy(&arena, (const char *)data, size);
    struct destination read;
    struct in6_addr ipv6;
    struct in_addr ipv4;
    bool is_read = !destination_read(text, &read);
    if (is_read)
        check_round_trip(&arena, &read);
    if (inet_pton(AF_INET6, text, &ipv6) == 1 && (!is_read || memcmp(read.address, &ipv6, 16) != 0))
        abort();
    /* A resolver would take such a name for an address that nobody has judged. */
    if (is_read && read.kind == HOST_NAME && inet_aton(read.name, &ipv4))
        abort();
    if (destination_of_url(&arena, text, &read))
        check_round_trip(&arena, &read);
    arena_release(&arena);
    return 0;
}

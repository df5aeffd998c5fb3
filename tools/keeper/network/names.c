#include "tools/keeper/network/names.h"

#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "policy/base/text.h"
#include "tools/keeper/network/address.h"
#include "tools/keeper/network/permit.h"
#include "tools/keeper/network/users_proxy.h"

#define FIRST_STAND_IN 0xc6120002U /* after KEEPER_PROXY */
#define FIRST_ALIAS 0x7fc60002U    /* 127.198.0.2 */

enum {
    MOST_NAMES = 16384 /* then the oldest address is used again */
};

struct known_name {
    UT_hash_handle hh;
    uint32_t number;
    char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct known_name *by_text, *by_number[MOST_NAMES];

/* Returns the address that is that far from `first`, or 0 if memory has run out. */
static uint32_t address_for(uint32_t first, const char *name)
{
    static uint32_t added;
    struct known_name *known;
    pthread_mutex_lock(&lock);
    HASH_FIND_STR(by_text, name, known);
    if (!known && (known = malloc(sizeof *known + strlen(name) + 1))) {
        known->number = added++ % MOST_NAMES;
        memcpy(known->text, name, strlen(name) + 1);
        struct known_name *oldest = by_number[known->number];
        if (oldest && by_text)
            HASH_DEL(by_text, oldest);
        free(oldest);
        by_number[known->number] = known;
        HASH_ADD_STR(by_text, text, known);
    }
    uint32_t address = known ? first + known->number : 0;
    pthread_mutex_unlock(&lock);
    return address;
}

struct destination names_meaning(const union socket_address *address)
{
    struct destination meant = address_destination(address);
    uint32_t number = ntohl(address_of(&meant, AF_INET).v4.sin_addr.s_addr);
    number -= meant.kind == HOST_LOOPBACK ? FIRST_ALIAS : FIRST_STAND_IN;
    uint16_t port = meant.port;
    pthread_mutex_lock(&lock);
    if (destination_is_ipv4(&meant) && number < MOST_NAMES && by_number[number])
        destination_read(by_number[number]->text, &meant);
    pthread_mutex_unlock(&lock);
    meant.port = port;
    return meant;
}

struct destination names_alias(struct arena *arena, const struct destination *destination)
{
    struct destination host = *destination;
    host.port = 0;
    uint32_t address = address_for(FIRST_ALIAS, destination_text(arena, &host));
    address = htonl(address ?: INADDR_LOOPBACK);
    return destination_of_address(&address, sizeof address, 0);
}

void names_look_up(struct client *client, const char *name, const union socket_address *hints)
{
    struct destination host;
    if (destination_read(name, &host) || host.kind != HOST_NAME) {
        client->reply.error = EINVAL;
        return;
    }
    host.port = ntohs(hints->v4.sin_port);
    /* Servers look their machine's names up as they start. */
    const char *address = reach_local_address(client->arena, host.name);
    if (!address && !users_proxy_is_at(&host) && !permit_look_up(client, &host))
        return;
    char stand_in[INET_ADDRSTRLEN];
    uint32_t number = address ? 0 : htonl(address_for(FIRST_STAND_IN, host.name));
    client->reply.error = address || number ? 0 : ENOMEM;
    address = address ?: inet_ntop(AF_INET, &number, stand_in, sizeof stand_in);
    bool is_mapped = hints->any.sa_family == AF_INET6 && !strchr(address, ':');
    snprintf(client->reply.text, sizeof client->reply.text, "%s%s", is_mapped ? "::ffff:" : "",
             address);
}

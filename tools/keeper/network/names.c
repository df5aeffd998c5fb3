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
#include "tools/keeper/network/upstream.h"

#define FIRST_STAND_IN 0xc6120002U /* after KEEPER_PROXY */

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

/* Returns 0 if memory has run out. */
static uint32_t stand_in_for(const char *name)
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
    uint32_t address = known ? FIRST_STAND_IN + known->number : 0;
    pthread_mutex_unlock(&lock);
    return address;
}

struct destination names_meaning(const union socket_address *address)
{
    struct destination meant = address_destination(address);
    uint32_t number = ntohl(address_of(&meant, AF_INET).v4.sin_addr.s_addr) - FIRST_STAND_IN;
    pthread_mutex_lock(&lock);
    if (destination_is_ipv4(&meant) && number < MOST_NAMES && by_number[number]) {
        meant = (struct destination){HOST_NAME, meant.port};
        snprintf(meant.name, sizeof meant.name, "%s", by_number[number]->text);
    }
    pthread_mutex_unlock(&lock);
    return meant;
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
    if (!address && !upstream_is_users_proxy(&host) && !permit_look_up(client, &host))
        return;
    char stand_in[INET_ADDRSTRLEN];
    uint32_t number = address ? 0 : htonl(stand_in_for(host.name));
    client->reply.error = address || number ? 0 : ENOMEM;
    address = address ?: inet_ntop(AF_INET, &number, stand_in, sizeof stand_in);
    bool is_mapped = hints->any.sa_family == AF_INET6 && !strchr(address, ':');
    snprintf(client->reply.text, sizeof client->reply.text, "%s%s", is_mapped ? "::ffff:" : "",
             address);
}

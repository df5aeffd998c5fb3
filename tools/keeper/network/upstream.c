#include "tools/keeper/network/upstream.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "tools/keeper/network/address.h"
#include "tools/keeper/network/http.h"
#include "tools/keeper/network/permit.h"

enum {
    NEXT_ADDRESS_SECONDS = 4,
    LAST_ADDRESS_SECONDS = 120
};

struct users_proxy {
    struct destination place;
    const char *headers; /* NULL if there is no such proxy */
};

static struct {
    struct arena arena;
    struct users_proxy plain, secure;
    const char *exceptions;
} settings;

static const char *variable(char *const *envp, const char *names)
{
    for (const char *name, *value; (name = list_next(&settings.arena, &names, ' '));)
        if ((value = environment_value(envp, name)) && *value)
            return arena_string(&settings.arena, value);
    return NULL;
}

static const char *authorization(struct arena *arena, const char *login, const char *end)
{
    struct text plain = {.arena = arena};
    for (const char *at = login; at < end; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '%' && end - at > 2 &&
            sodium_hex2bin(&byte, 1, at + 1, 2, NULL, NULL, NULL) == 0)
            at += 2;
        text_add_char(&plain, (char)byte);
    }
    text_add(&plain, memchr(login, ':', (size_t)(end - login)) ? "" : ":");
    size_t size = sodium_base64_encoded_len(plain.length, sodium_base64_VARIANT_ORIGINAL);
    return arena_format(arena, "Proxy-Authorization: Basic %s\r\n",
                        sodium_bin2base64(arena_alloc(arena, size), size,
                                          (unsigned char *)plain.bytes, plain.length,
                                          sodium_base64_VARIANT_ORIGINAL));
}

static struct users_proxy read_proxy(const char *url)
{
    struct users_proxy proxy = {0};
    if (!url || (strstr(url, "://") && !starts_with(url, "http://")) ||
        !destination_of_url(&settings.arena, url, &proxy.place))
        return proxy;
    const char *login = strstr(url, "://") ? url + strlen("http://") : url,
               *end = strrchr(login, '@');
    proxy.headers = end ? authorization(&settings.arena, login, end) : "";
    return proxy;
}

void upstream_prepare(char *const *envp)
{
    settings.plain = read_proxy(variable(envp, "http_proxy HTTP_PROXY all_proxy ALL_PROXY"));
    settings.secure = read_proxy(variable(envp, "https_proxy HTTPS_PROXY all_proxy ALL_PROXY"));
    settings.exceptions = variable(envp, "no_proxy NO_PROXY");
}

bool upstream_is_users_proxy(const struct destination *destination)
{
    return (settings.plain.headers && destination_covers(&settings.plain.place, destination)) ||
           (settings.secure.headers && destination_covers(&settings.secure.place, destination));
}

static bool is_in_range(const struct destination *range, unsigned long bits,
                        const struct destination *wanted)
{
    bits += destination_is_ipv4(range) ? 96 : 0;
    for (unsigned bit = 0; bit < bits && bit < 128; bit++)
        if ((range->address[bit / 8] ^ wanted->address[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return wanted->kind == HOST_ADDRESS;
}

/* As curl reads no_proxy: a name stands for its whole domain, and an address may have a range. */
static bool is_excepted(struct arena *arena, const struct destination *wanted)
{
    char *rest = NULL, *list = arena_string(arena, settings.exceptions ?: "");
    for (char *entry; (entry = strtok_r(list, ", ", &rest)); list = NULL) {
        char *bits = entry, *host = strsep(&bits, "/");
        struct destination listed;
        if (equal(host, "*"))
            return true;
        if (destination_read(host + strspn(host, "*."), &listed))
            continue;
        bool is_same = destination_covers(&listed, wanted);
        listed.kind = listed.kind == HOST_NAME ? HOST_DOMAIN : listed.kind;
        if (is_same || destination_covers(&listed, wanted) ||
            (bits && is_in_range(&listed, strtoul(bits, NULL, 10), wanted)))
            return true;
    }
    return false;
}

static void set_patience(int fd, time_t seconds)
{
    struct timeval limit = {seconds};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

static int dial_address(struct client *client, const union socket_address *address, bool is_last)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    set_patience(fd, is_last ? LAST_ADDRESS_SECONDS : NEXT_ADDRESS_SECONDS);
    if (fd >= 0 && connect(fd, &address->any, address_size(address)) == 0) {
        set_patience(fd, LAST_ADDRESS_SECONDS);
        client->reply = (struct keeper_reply){0};
        return fd;
    }
    if (!client->reply.reason)
        client->reply.error = errno == EINPROGRESS ? ETIMEDOUT : fd < 0 ? ENOBUFS : errno;
    sys_close(fd);
    return -1;
}

/* Connects to the very address that it has checked, so a second answer cannot change it. */
static int dial(struct client *client, const struct destination *destination, bool is_users)
{
    if (!*destination->name) {
        union socket_address address = address_of(destination, AF_UNSPEC);
        return dial_address(client, &address, true);
    }
    struct addrinfo *found = NULL;
    int fd = -1;
    client->reply.error = EHOSTUNREACH;
    if (getaddrinfo(destination->kind == HOST_LOOPBACK ? "localhost" : destination->name,
                    arena_format(client->arena, "%u", destination->port),
                    &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return -1;
    for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next) {
        union socket_address address = {0};
        memcpy(&address, each->ai_addr, each->ai_addrlen);
        struct destination resolved = address_destination(&address);
        if (is_users || permit_resolved(client, &resolved))
            fd = dial_address(client, &address, !each->ai_next);
    }
    freeaddrinfo(found);
    return fd;
}

static int open_tunnel(struct client *client, const struct users_proxy *proxy,
                       const struct destination *destination)
{
    int fd = dial(client, &proxy->place, true);
    if (fd < 0)
        return fd;
    const char *place = destination_text(client->arena, destination);
    bool is_sent =
        http_send(fd, arena_format(client->arena, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n",
                                   place, place, proxy->headers));
    const char *answer = is_sent ? http_read_head(client->arena, fd) : NULL;
    if (answer && (starts_with(answer, "HTTP/1.1 2") || starts_with(answer, "HTTP/1.0 2")))
        return fd;
    sys_close(fd);
    client->reply.error = ECONNREFUSED;
    return -1;
}

struct upstream upstream_open(struct client *client, const struct destination *destination,
                              enum upstream_use use)
{
    const struct users_proxy *proxy =
        use == UPSTREAM_PLAIN_HTTP ? &settings.plain : &settings.secure;
    if (!proxy->headers || destination->kind == HOST_LOOPBACK ||
        is_excepted(client->arena, destination))
        return (struct upstream){dial(client, destination, false)};
    if (use == UPSTREAM_PLAIN_HTTP)
        return (struct upstream){dial(client, &proxy->place, true), proxy->headers};
    int fd = open_tunnel(client, proxy, destination);
    /* Most proxies tunnel only to port 443, and ssh or psql would never have asked them. */
    return (struct upstream){
        fd < 0 && use == UPSTREAM_DIRECT_CLIENT ? dial(client, destination, false) : fd};
}

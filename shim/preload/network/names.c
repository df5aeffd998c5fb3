/* The hooks on libc's look-ups. A confined command never resolves a remote name. The keeper gives
 * it an address that stands for the name, and resolves that when the command connects. */
#include "shim/preload/network/names.h"

#include <errno.h>
#include <netdb.h>
#include <string.h>

#include "policy/base/text.h"
#include "shim/preload/current.h"
#include "shim/preload/network/standing.h"
#include "shim/preload/refused/refused.h"
#include "shim/preload/runtime/symbols.h"

static _Atomic bool looked_up;

bool names_were_looked_up(void)
{
    return looked_up;
}

struct look_up {
    const char *name; /* what libc is to be given; NULL if it is refused */
    bool is_numeric;  /* libc must not ask anyone about it */
    bool is_cut_off;  /* it is remote, and the process has no way out */
    struct keeper_reply reply;
};

static uint16_t port_of(const char *service)
{
    uint64_t port = 0;
    return service && read_number(&service, 10, &port) && !*service && port <= UINT16_MAX
               ? __builtin_bswap16((uint16_t)port)
               : 0;
}

static void prepare(struct look_up *look_up, const char *name, const char *service, int family)
{
    struct network_standing standing = network_standing();
    struct destination host;
    *look_up = (struct look_up){name};
    if (!name || standing.network == NETWORK_OPEN)
        return;
    bool is_kept = standing.network == NETWORK_KEEPER && standing.is_enforced;
    if (destination_read(name, &host) || host.port || host.kind != HOST_NAME) {
        bool is_local_name = host.kind == HOST_LOOPBACK && *host.name && !host.port;
        look_up->name = is_kept && is_local_name ? "localhost" : name;
        look_up->is_numeric = is_kept && !is_local_name;
        return;
    }
    if (standing.network != NETWORK_KEEPER && standing.is_enforced) {
        look_up->is_cut_off = true;
        return;
    }
    struct keeper_request request = {KEEPER_LOOK_UP,
                                     .address.v4 = {(sa_family_t)family, port_of(service)}};
    memcpy(request.name, host.name, sizeof request.name);
    look_up->reply = network_ask(&request, -1, NULL);
    looked_up = true;
    look_up->is_numeric = is_kept;
    if (is_kept)
        look_up->name = look_up->reply.error ? NULL : look_up->reply.text;
}

static void finish(const struct look_up *look_up, bool has_failed)
{
    if (has_failed && look_up->is_cut_off)
        refused_note(REASON_DESTINATION, look_up->name);
}

EXPORT int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **result)
{
    struct addrinfo wanted = hints ? *hints : (struct addrinfo){0};
    struct look_up look_up = {name};
    if (!(wanted.ai_flags & AI_NUMERICHOST))
        prepare(&look_up, name, service, wanted.ai_family);
    if (name && !look_up.name)
        return EAI_NONAME;
    /* The address leads to the loopback, whichever families the machine has beyond that. */
    wanted.ai_flags = (wanted.ai_flags & ~AI_ADDRCONFIG) | AI_NUMERICHOST;
    int error =
        NEXT_LATE(getaddrinfo)(look_up.name, service, look_up.is_numeric ? &wanted : hints, result);
    finish(&look_up, error);
    return error;
}

/* These cannot be told to read only numbers. libc refuses the empty name without asking anyone. */
static const char *name_for_old_call(struct look_up *look_up, const char *name, int family)
{
    prepare(look_up, name, NULL, family);
    const char *given = look_up->name;
    bool is_safe =
        given && (!look_up->is_numeric || !given[strspn(given, "0123456789.")] ||
                  (strchr(given, ':') && !given[strspn(given, "0123456789abcdefABCDEF:.")]));
    return is_safe || !name ? given : "";
}

EXPORT struct hostent *gethostbyname(const char *name)
{
    struct look_up look_up;
    struct hostent *found = NEXT_LATE(gethostbyname)(name_for_old_call(&look_up, name, AF_INET));
    finish(&look_up, !found);
    return found;
}

EXPORT struct hostent *gethostbyname2(const char *name, int family)
{
    struct look_up look_up;
    struct hostent *found =
        NEXT_LATE(gethostbyname2)(name_for_old_call(&look_up, name, family), family);
    finish(&look_up, !found);
    return found;
}

EXPORT int gethostbyname_r(const char *name, struct hostent *host, char *buffer, size_t size,
                           struct hostent **found, int *error)
{
    struct look_up look_up;
    int result = NEXT_LATE(gethostbyname_r)(name_for_old_call(&look_up, name, AF_INET), host,
                                            buffer, size, found, error);
    finish(&look_up, result != ERANGE && !*found);
    return result;
}

EXPORT int gethostbyname2_r(const char *name, int family, struct hostent *host, char *buffer,
                            size_t size, struct hostent **found, int *error)
{
    struct look_up look_up;
    int result = NEXT_LATE(gethostbyname2_r)(name_for_old_call(&look_up, name, family), family,
                                             host, buffer, size, found, error);
    finish(&look_up, result != ERANGE && !*found);
    return result;
}

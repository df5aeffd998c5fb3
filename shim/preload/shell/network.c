/* /dev/tcp and /dev/udp never reach open. They are refused at the look-up, before a name
 * can leave. */
#include <netdb.h>
#include <sys/socket.h>

#include "policy/base/sys.h"
#include "shim/preload/runtime/objects.h"
#include "shim/preload/shell/shell.h"

/* The sockets that follow a permitted look-up belong to it. */
static bool looked_up;

static int hook_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                            struct addrinfo **result)
{
    looked_up = shell_may_connect("getaddrinfo", host);
    return looked_up ? BOUND(getaddrinfo)(host, service, hints, result) : EAI_SYSTEM;
}

static struct hostent *hook_gethostbyname(const char *host)
{
    looked_up = shell_may_connect("gethostbyname", host);
    return looked_up ? BOUND(gethostbyname)(host) : NULL;
}

static int hook_socket(int domain, int type, int protocol)
{
    bool reaches_out = domain == AF_INET || domain == AF_INET6;
    if (reaches_out && !looked_up && !shell_may_connect("socket", "a socket"))
        return -1;
    return BOUND(socket)(domain, type, protocol);
}

void *network_hook(const char *name)
{
    HOOK_IF("getaddrinfo", hook_getaddrinfo);
    HOOK_IF("gethostbyname", hook_gethostbyname);
    HOOK_IF("socket", hook_socket);
    return NULL;
}

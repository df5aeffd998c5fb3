#include "tools/keeper/network/permit.h"

#include <errno.h>

#include "tools/keeper/network/answers.h"
#include "tools/keeper/network/servers.h"

static bool is_granted(const struct client *client, const struct destination *wanted)
{
    struct judge judge = {client->arena, client->guard->policy, &client->guard->session};
    return reach_covers(&judge, &client->reach, wanted);
}

static bool asks(const struct client *client)
{
    return reach_can_be_asked_for(&client->guard->policy) && guard_enforces(client->guard);
}

static bool refuse(struct client *client, const struct destination *wanted)
{
    client_refuse(client, REASON_DESTINATION, destination_text(client->arena, wanted));
    return false;
}

static bool ask_or_refuse(struct client *client, const struct destination *wanted)
{
    return (asks(client) && answers_permit(client, wanted)) || refuse(client, wanted);
}

/* A question waits for the connection, which has a port. Until then the name is not resolved. */
bool permit_look_up(struct client *client, const struct destination *host)
{
    return is_granted(client, host) || asks(client) || refuse(client, host);
}

bool permit_connection(struct client *client, const struct destination *wanted)
{
    /* To a grant, port 0 would mean a port that is not known yet. */
    enum server_owner owner = !wanted->port                           ? SERVER_NONE
                              : is_granted(client, wanted)            ? SERVER_OURS
                              : wanted->kind != HOST_LOOPBACK         ? SERVER_OUTSIDE
                              : client->reach.flags & GRANT_LOCALHOST ? servers_find(wanted)
                                                                      : SERVER_OUTSIDE;
    if (owner == SERVER_OUTSIDE && !ask_or_refuse(client, wanted))
        return false;
    /* A command that waits for its server to start is not being refused. */
    if (owner == SERVER_NONE)
        client->reply.error = ECONNREFUSED;
    else if (!client_record_connection(client, wanted))
        client_refuse(client, REASON_LOG_REQUIRED, "a connection cannot be recorded");
    return !client->reply.error;
}

bool permit_resolved(struct client *client, const struct destination *address)
{
    return (address->kind != HOST_LOOPBACK && !destination_is_link_local(address)) ||
           is_granted(client, address) || ask_or_refuse(client, address);
}

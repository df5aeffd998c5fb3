#include "shim/keeper/client.h"

#include <string.h>

#include "policy/base/sys.h"
#include "shim/confine/ticket.h"
#include "shim/process/message.h"
#include "shim/ring/file.h"
#include "shim/session/keeper_socket.h"

enum {
    PIECE_OF_PARCEL = 32 << 10
};

/* A peer with no pid is outside this PID namespace. */
static bool is_sessions_own(int fd, const struct session *session)
{
    struct ucred peer = {0};
    return SYS(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (!peer.pid || (uint32_t)peer.pid == session->first_pid);
}

static long converse(int fd, const struct keeper_request *request, int given,
                     struct keeper_reply *reply, int *attached)
{
    long result;
    while ((result = message_send(fd, request, sizeof *request, given)) == -EINTR)
        continue;
    for (size_t at = 0, left; result > 0 && (left = request->parcel_size - at);) {
        result = message_send(fd, request->parcel + at,
                              left < PIECE_OF_PARCEL ? left : PIECE_OF_PARCEL, -1);
        at += result > 0 ? (size_t)result : 0;
        result = result == -EINTR ? 1 : result;
    }
    while (result > 0 && (result = message_receive(fd, reply, sizeof *reply, attached)) == -EINTR)
        result = 1;
    return result < 0 || result == sizeof *reply ? result : -ECONNRESET;
}

static struct keeper_reply failure(long error)
{
    if (error == -EMFILE || error == -ENFILE || error == -ENOMEM)
        return (struct keeper_reply){(int32_t)-error};
    struct keeper_reply reply = {EACCES, REASON_KEEPER};
    const char *cause = error == -ENOENT || error == -ECONNREFUSED || error == -ECONNRESET
                            ? "it has ended, or there is no shimgate program beside the library"
                        : error == -ENOTCONN
                            ? "it could not make its socket, which another sandbox may forbid"
                            : "another sandbox keeps this command from it";
    memcpy(reply.text, cause, strlen(cause));
    return reply;
}

struct keeper_reply keeper_call(struct arena *arena, const struct guard *guard,
                                struct keeper_request *request, int given, int *received)
{
    const struct session *session = &guard->session;
    request->key = session->key;
    if (guard->process.call)
        memcpy(request->call, guard->process.call, strnlen(guard->process.call, CALL_ID_SIZE - 1));
    request->reach = reach_in_force(&guard->policy, &guard->process.lineage.restriction);
    request->ticket = reach_is_special(&guard->policy, &request->reach) ? ticket_read() : 0;
    struct keeper_reply reply;
    int attached = -ENOENT,
        fd = session->keeper ? keeper_dial(arena, session->keeper, 0) : -ENOTCONN;
    long result = fd < 0                         ? fd
                  : is_sessions_own(fd, session) ? converse(fd, request, given, &reply, &attached)
                                                 : -ENOENT;
    /* A new socket has the lowest free number, which is the one that the connection took. */
    if (result > 0 && received && !reply.error)
        result = *received = attached < 0 ? attached : (int)SYS(dup3, attached, fd, O_CLOEXEC);
    else
        received = NULL;
    if (!received || result < 0)
        sys_close(fd);
    sys_close(attached);
    reply.text[sizeof reply.text - 1] = '\0';
    return result < 0 ? failure(result) : reply;
}

static void tell(struct arena *arena, const struct session *session, struct keeper_request request,
                 const char *call, int given)
{
    int fd = session->keeper ? keeper_dial(arena, session->keeper, SOCK_NONBLOCK) : -ENOENT;
    request.key = session->key;
    if (call)
        memcpy(request.name, call, strnlen(call, sizeof request.name - 1));
    if (fd >= 0 && is_sessions_own(fd, session))
        message_send(fd, &request, sizeof request, given);
    sys_close(fd);
}

void keeper_watch_me(struct arena *arena, const struct guard *guard, const char *call)
{
    long pid = SYS(getpid);
    int self = (int)SYS(pidfd_open, pid, 0);
    tell(arena, &guard->session, (struct keeper_request){KEEPER_WATCH, .number = ring_now()}, call,
         self);
    sys_close(self);
}

void keeper_tell_end(struct arena *arena, const struct guard *guard, int pid, int wait_status)
{
    tell(
        arena, &guard->session,
        (struct keeper_request){KEEPER_ENDED, .number = (int64_t)pid << 32 | (uint32_t)wait_status},
        NULL, -1);
}

uint64_t keeper_ticket(struct arena *arena, const struct guard *guard,
                       const struct restriction *child)
{
    struct keeper_request *request = ARENA_NEW(arena, struct keeper_request, 1);
    request->service = KEEPER_TICKET;
    request->wanted = reach_in_force(&guard->policy, child);
    if (!reach_is_special(&guard->policy, &request->wanted))
        return 0;
    int proof = (int)SYS(socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint64_t ticket = keeper_call(arena, guard, request, proof, NULL).ticket;
    sys_close(proof);
    return ticket;
}

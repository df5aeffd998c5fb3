#include "tools/keeper/service.h"

#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/pattern/glob.h"
#include "shim/process/message.h"
#include "shim/session/keeper_socket.h"
#include "tools/keeper/checkpoints.h"
#include "tools/keeper/ends.h"
#include "tools/keeper/lifetime.h"
#include "tools/keeper/network/connect.h"
#include "tools/keeper/network/names.h"
#include "tools/keeper/network/servers.h"
#include "tools/keeper/network/unix.h"
#include "tools/keeper/network/upstream.h"
#include "tools/keeper/pool.h"
#include "tools/keeper/signals.h"
#include "tools/keeper/watch.h"
#include "tools/keeper/withheld.h"

enum {
    PATIENCE_SECONDS = 10, /* for a request, so that silent callers cannot use up the threads */
    SETTLED_SECONDS = 60
};

static struct {
    const struct guard *guard;
    int socket;
} service;

struct visit {
    struct client client;
    struct keeper_request request;
    int connection, given, returned;
};

/* A supervisor sees each call start for itself. */
static void watch(struct visit *visit)
{
    struct ucred peer = {0};
    getsockopt(visit->connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct watched watched = {service.guard, peer.pid, visit->request.number};
    memcpy(watched.call, visit->request.name, sizeof watched.call - 1);
    if (!(service.guard->session.flags & SESSION_SUPERVISED))
        ends_watch(&watched, fcntl(visit->given, F_DUPFD_CLOEXEC, 0));
}

static void answer(void *context)
{
    struct visit *visit = context;
    struct client *client = &visit->client;
    const struct keeper_request *request = &visit->request;
    if (request->service == KEEPER_CHECKPOINT) {
        checkpoints_answer(client, visit->connection, request);
        return;
    }
    if (request->service == KEEPER_WATCH)
        watch(visit);
    if (request->service == KEEPER_ENDED)
        ends_hear((int)(request->number >> 32), (int)request->number);
    if (request->service <= KEEPER_ENDED || !client_of_request(client, visit->connection, request))
        return;
    lifetime_note(client->pid);
    switch (request->service) {
    case KEEPER_TICKET:
        client->reply.ticket = client_ticket(client, &request->wanted, visit->given);
        break;
    case KEEPER_SOCKET:
        visit->returned = network_socket(client, request->address.any.sa_family);
        break;
    case KEEPER_LISTENING:
        servers_add(client->arena, visit->given, "");
        break;
    case KEEPER_CONNECT:
        network_connect(client, visit->given, &request->address);
        break;
    case KEEPER_CONNECT_UNIX:
        unix_connect(client, visit->given, request->name, request->number);
        break;
    case KEEPER_WITHHELD:
        visit->returned = withheld_open(client, visit->given);
        break;
    case KEEPER_SIGNAL:
        signal_pass_on(client, visit->given, (int)request->number);
        break;
    case KEEPER_LOOK_UP:
        names_look_up(client, request->name, &request->address);
        break;
    case KEEPER_LAST_REFUSAL:
        client_recall_refusal(client);
        break;
    default:
        client->reply.error = ENOSYS;
    }
}

static void *take(struct arena *arena)
{
    struct visit *visit = ARENA_NEW(arena, struct visit, 1);
    visit->connection = accept4(service.socket, NULL, NULL, SOCK_CLOEXEC);
    return visit->connection < 0 ? NULL : visit;
}

static void serve(struct arena *arena, void *job)
{
    struct visit *visit = job;
    struct keeper_request *request = &visit->request;
    struct keeper_reply *reply = &visit->client.reply;
    visit->client = (struct client){arena, service.guard};
    visit->returned = -1;
    setsockopt(visit->connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS},
               sizeof(struct timeval));
    long size = message_receive(visit->connection, request, sizeof *request, &visit->given);
    request->name[sizeof request->name - 1] = '\0';
    if (size == sizeof *request && request->key == service.guard->session.key) {
        if (visit->given == -EMFILE || !arena_try(arena, answer, visit))
            reply->error = ENOBUFS;
        /* The caller may close its socket next, and expects that to end the connection. */
        sys_close(visit->given);
        visit->given = -1;
        message_send(visit->connection, reply, sizeof *reply, visit->returned);
    }
    sys_close(visit->given);
    sys_close(visit->returned);
    sys_close(visit->connection);
}

/* A keeper that was killed leaves its socket behind. */
static void remove_dead_sockets(void *arena)
{
    const char *folder = path_folder(arena, service.guard->session.keeper);
    glob_t found = {0};
    glob(arena_format(arena, "%s/" KEEPER_SOCKET_PREFIX "*", glob_escape(arena, folder)),
         GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (lstat(found.gl_pathv[i], &status) != 0 || !S_ISSOCK(status.st_mode) ||
            status.st_mtime > time(NULL) - SETTLED_SECONDS)
            continue;
        int fd = keeper_dial(arena, found.gl_pathv[i], SOCK_NONBLOCK);
        if (fd == -ECONNREFUSED)
            unlink(found.gl_pathv[i]);
        sys_close(fd);
    }
    globfree(&found);
}

static void *tidy(void *unused)
{
    struct arena arena = {0};
    arena_try(&arena, remove_dead_sockets, &arena);
    arena_release(&arena);
    return unused;
}

int service_start(const struct guard *guard, int socket)
{
    static struct pool pool = {take, serve};
    if (socket < 0)
        return 0;
    service.guard = guard;
    service.socket = socket;
    watch_begin(guard);
    client_prepare(socket);
    upstream_prepare(environ);
    checkpoints_start(guard);
    thread_start(tidy, NULL);
    return pool_start(&pool);
}

void service_end(void)
{
    static atomic_flag has_ended = ATOMIC_FLAG_INIT;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    /* Two threads may find that the session is over, and the first to return ends the process. */
    pthread_mutex_lock(&lock);
    if (service.guard && !atomic_flag_test_and_set(&has_ended)) {
        watch_end(service.guard);
        unlink(service.guard->session.keeper);
        checkpoints_finish();
    }
    pthread_mutex_unlock(&lock);
    lifetime_drain();
}

#include "tools/keeper/checkpoints.h"

#include <dirent.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/vector.h"
#include "shim/guard/report.h"
#include "shim/keeper/client.h"
#include "shim/process/message.h"
#include "tools/checkpoint/prune.h"
#include "tools/checkpoint/save.h"
#include "tools/keeper/loop.h"
#include "tools/keeper/pool.h"

enum {
    LARGEST_PARCEL = 256 << 20,
    MOST_STORING = 4,
    PUT_OFF_MILLISECONDS = 1000
};

static const struct guard *session_guard;
static const char *outer_keeper;
static atomic_bool is_abandoned;
static sem_t numbering; /* held until the session's first checkpoint has its number */
static sem_t storing;   /* keeps a loop of commands from running far ahead of git */

struct saving {
    struct store store;
    struct checkpoint_order order;
    uint64_t number;
    bool needs_pruning;
    int connection;
    bool has_answered;
};

static void prune_own(void *store)
{
    if (store_open(store, STORE_EXISTING))
        prune_store(store);
}

static void prune_all(void *context)
{
    struct store *store = context;
    if (!store->error)
        prune_other_stores(store);
    prune_own(store);
}

static void prune_by(struct arena *arena, void (*work)(void *store))
{
    struct store store = store_of(arena, session_guard);
    arena_try(arena, work, &store);
    store_close(&store);
}

static void prune_after_saving(struct arena *arena, void *context)
{
    (void)context;
    prune_by(arena, prune_own);
    loop_release(HOLD_BRIEFLY);
}

static void save_or_unwind(void *context)
{
    struct saving *saving = context;
    saving->number = checkpoint_save(&saving->store, &saving->order).number;
    saving->needs_pruning = saving->store.folder >= 0 && prune_is_due(&saving->store);
}

static void save(struct saving *saving)
{
    if (!arena_try(saving->store.arena, save_or_unwind, saving))
        saving->store.error = "out of memory";
    store_close(&saving->store);
}

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && count < 3 && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count < 3;
}

static void record_own(const struct saving *saving)
{
    struct arena *arena = saving->store.arena;
    const struct session *session = &session_guard->session;
    const char *error = saving->store.error;
    struct record record = {
        .type = RECORD_CHECKPOINT,
        .reason = error ? REASON_CHECKPOINT : REASON_ALLOWED,
        .flags = guard_enforces(session_guard) ? RECORD_ENFORCED : 0,
        .session = session->id,
        .pid = (uint32_t)getpid(),
        .ppid = session->first_pid,
        .uid = getuid(),
        .via = "keeper",
        .cwd = session->workspace,
        .detail = error ?: arena_format(arena, "%lu", saving->number),
        .argv = (char *[]){"shimgate", "keeper", NULL},
    };
    guard_append(arena, session_guard, &record);
}

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* The caller has taken `numbering`. */
static void save_at_start(struct arena *arena, void *context)
{
    (void)context;
    struct arena mark = *arena;
    struct saving saving = {store_of(arena, session_guard),
                            {OCCASION_START, "(session start)", .is_abandoned = &is_abandoned}};
    bool has_files = !is_empty(session_guard->session.workspace);
    if (has_files && store_open(&saving.store, STORE_CREATE))
        saving.order.number = catalogue_next_number(&saving.store);
    sem_post(&numbering);
    if (has_files)
        save(&saving);
    if (has_files && (saving.store.error ? !is_abandoned : saving.number))
        record_own(&saving);
    arena_rewind(arena, mark);
    if (!is_abandoned)
        prune_by(arena, prune_all);
}

static void begin_first(int fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    take(&numbering);
    if (pool_run(save_at_start, NULL) != 0)
        sem_post(&numbering);
}

void checkpoints_start(const struct guard *guard)
{
    if (!(guard->session.flags & SESSION_CHECKPOINTS))
        return;
    session_guard = guard;
    if ((outer_keeper = environment_value(environ, OUTER_KEEPER_VARIABLE)))
        return;
    sem_init(&numbering, 0, 1);
    sem_init(&storing, 0, MOST_STORING);
    /* There every program begins a session, and most are over before this. */
    if (access("/etc/ld.so.preload", F_OK) == 0)
        loop_wait(NO_DESCRIPTOR, PUT_OFF_MILLISECONDS, begin_first, NULL);
    else
        begin_first(NO_DESCRIPTOR, 0, NULL);
}

void checkpoints_abandon_start(void)
{
    is_abandoned = true;
}

static char *receive_parcel(struct arena *arena, int connection, size_t size)
{
    char *parcel = size <= LARGEST_PARCEL ? arena_alloc(arena, size + 2) : NULL;
    for (size_t at = 0; parcel && at < size;) {
        int attached;
        long got = message_receive(connection, parcel + at, size - at, &attached);
        sys_close(attached);
        if (got <= 0 && got != -EINTR)
            return NULL;
        at += got > 0 ? (size_t)got : 0;
    }
    return parcel;
}

static void read_parcel(struct arena *arena, const char *at, const char *end,
                        struct checkpoint_order *order)
{
    struct vector paths = {arena};
    struct text words = {.arena = arena}, command = {.arena = arena};
    bool is_whole = false;
    for (; *at; at += strlen(at) + 1) {
        vector_add(&paths, at);
        is_whole |= equal(at, ".");
    }
    for (at++; at < end; at += strlen(at) + 1) {
        text_add(&words, words.length ? " " : "");
        (is_one_of(at, "> ...") ? text_add : text_add_quoted)(&words, at);
    }
    text_add_visible(&command, text_string(&words));
    order->command = command.length ? command.bytes : "(no words)";
    order->paths = is_whole ? NULL : vector_end(&paths, NULL);
}

static void pass_outside(struct client *client, struct keeper_request request, const char *parcel)
{
    struct guard outside = *session_guard;
    outside.session.keeper = outer_keeper;
    request.parcel = parcel;
    client->reply = keeper_call(client->arena, &outside, &request, -1, NULL);
}

/* git takes longer to store a small file than the command does to run. Unless a failure is to stop
 * the command, it has nothing more to wait for once its files have been copied. */
static void answer_early(void *context, uint64_t number)
{
    struct saving *saving = context;
    struct keeper_reply reply = {0};
    snprintf(reply.text, sizeof reply.text, "%lu", number);
    take(&storing);
    saving->has_answered = true;
    message_send(saving->connection, &reply, sizeof reply, -1);
    shutdown(saving->connection, SHUT_WR);
}

void checkpoints_answer(struct client *client, int connection, const struct keeper_request *request)
{
    const char *parcel = receive_parcel(client->arena, connection, request->parcel_size);
    if (!parcel || !session_guard) {
        client->reply.error = EINVAL;
        return;
    }
    if (outer_keeper) {
        pass_outside(client, *request, parcel);
        return;
    }
    struct saving saving = {store_of(client->arena, session_guard), {OCCASION_COMMAND}};
    read_parcel(client->arena, parcel, parcel + request->parcel_size, &saving.order);
    /* The cache must describe every file, and it makes the others cheap. */
    saving.order.scratch_after_ns = saving.order.paths ? request->scratch_after_ns : 0;
    saving.connection = connection;
    saving.order.context = &saving;
    if (!policy_setting(&session_guard->policy, SETTING_REQUIRE_CHECKPOINT))
        saving.order.on_copied = answer_early;
    take(&numbering);
    sem_post(&numbering);
    loop_hold(HOLD_UNTIL_DONE);
    save(&saving);
    if (saving.has_answered)
        sem_post(&storing);
    if (saving.store.error && saving.has_answered)
        record_own(&saving);
    else if (saving.store.error)
        client_refuse(client, REASON_CHECKPOINT, saving.store.error);
    else if (saving.number)
        snprintf(client->reply.text, sizeof client->reply.text, "%lu", saving.number);
    loop_hold(HOLD_BRIEFLY);
    if (!saving.needs_pruning || pool_run(prune_after_saving, NULL) != 0)
        loop_release(HOLD_BRIEFLY);
    loop_release(HOLD_UNTIL_DONE);
}

#include "tools/keeper/rulesets.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/confine/ruleset.h"
#include "shim/confine/trail.h"
#include "tools/keeper/deadline.h"
#include "tools/keeper/members.h"
#include "tools/keeper/memory.h"
#include "tools/keeper/task.h"

enum {
    LIFE_MILLISECONDS = 1000,
    MOST_PATHS = 4096,
    CHANGES = IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB,
};

struct ruleset {
    char *key; /* NULL for a free place */
    size_t key_size;
    int fd; /* negative if such rules cannot be shared */
    struct timespec end;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct ruleset kept[16];
    size_t built;
    int folders, mounts; /* where changes are heard of */
    int newest_watch;
} rulesets = {.folders = -1, .mounts = -1};

struct order {
    struct memory memory;
    struct confinement wanted;
    struct text key; /* all that the rules depend on */
    int fd;
};

static void copy_paths(struct order *order, const char **paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        paths[i] = paths[i] ? memory_string(&order->memory, (uintptr_t)paths[i]) : NULL;
        text_add(&order->key, paths[i] ?: "");
        text_add_char(&order->key, '\0');
    }
}

static const char **copy_list(struct order *order, const char **address, size_t count)
{
    const char **paths = ARENA_NEW(order->memory.arena, const char *, count);
    memory_read(&order->memory, (uintptr_t)address, (void *)paths, count * sizeof *paths);
    copy_paths(order, paths, count);
    return paths;
}

static bool read_order(struct order *order, uint64_t address)
{
    struct confinement *wanted = &order->wanted;
    memory_read(&order->memory, address, wanted, sizeof *wanted);
    if ((wanted->writable_count | wanted->hidden_count | wanted->connectable_count) >= MOST_PATHS)
        return false;
    const size_t shape[] = {
        wanted->writes,         wanted->sockets,           wanted->signals,
        wanted->network,        wanted->forbids_listening, wanted->landlock_ceiling,
        wanted->writable_count, wanted->granted_from,      wanted->granted_to,
        wanted->hidden_count};
    text_add_bytes(&order->key, shape, sizeof shape);
    wanted->writable = copy_list(order, wanted->writable, wanted->writable_count);
    wanted->hidden = copy_list(order, wanted->hidden, wanted->hidden_count);
    wanted->connectable = copy_list(order, wanted->connectable, wanted->connectable_count);
    copy_paths(order, wanted->readable, COUNT_OF(wanted->readable));
    copy_paths(order, &wanted->own_files, 1);
    copy_paths(order, &wanted->temp, 1);
    return !order->memory.error;
}

static void forget(struct ruleset *ruleset)
{
    if (ruleset->key)
        sys_close(ruleset->fd);
    free(ruleset->key);
    ruleset->key = NULL;
}

static void forget_all_if_changed(void)
{
    struct pollfd news[] = {{rulesets.folders, POLLIN}, {rulesets.mounts, POLLPRI}};
    if (poll(news, COUNT_OF(news), 0) == 0)
        return;
    for (char events[4096]; read(rulesets.folders, events, sizeof events) > 0;)
        continue;
    for (size_t i = 0; i < COUNT_OF(rulesets.kept); i++)
        forget(&rulesets.kept[i]);
}

static void follow_all(struct trail *trail, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct trail_stop *end;
        if (paths[i])
            trail_follow(trail, paths[i], &end);
    }
}

static bool watch_folders(struct arena *arena, const struct confinement *wanted)
{
    struct trail trail = {.arena = arena};
    follow_all(&trail, wanted->writable, wanted->writable_count);
    follow_all(&trail, wanted->hidden, wanted->hidden_count);
    follow_all(&trail, wanted->connectable, wanted->connectable_count);
    follow_all(&trail, wanted->readable, COUNT_OF(wanted->readable));
    for (const char *rest = wanted->own_files, *path; (path = list_next(arena, &rest, '\n'));)
        follow_all(&trail, &path, 1);
    for (const struct trail_stop *stop = trail.root; stop; stop = stop->next) {
        /* Here, /proc/self would be the keeper. */
        if (path_beneath(stop->path, "/proc") && stop->is_searched)
            return false;
        int watch =
            stop->is_searched ? inotify_add_watch(rulesets.folders, stop->path, CHANGES) : 0;
        if (watch < 0)
            return false;
        if (watch > rulesets.newest_watch)
            rulesets.newest_watch = watch;
    }
    return true;
}

/* A folder may change just before its watch begins, so the last round must add none. */
static bool watch_all(struct arena *arena, const struct confinement *wanted)
{
    if (rulesets.folders < 0)
        rulesets.folders = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (rulesets.mounts < 0)
        rulesets.mounts = sys_open("/proc/self/mountinfo", O_RDONLY, 0);
    for (int before = -1; before != rulesets.newest_watch;) {
        before = rulesets.newest_watch;
        if (!watch_folders(arena, wanted))
            return false;
    }
    return rulesets.mounts >= 0;
}

static const struct ruleset *build(const struct order *order)
{
    static const struct ruleset_options no_outputs = {.outputs = {-1, -1}};
    struct ruleset made = {
        .key_size = order->key.length, .fd = -1, .end = deadline_in(LIFE_MILLISECONDS)};
    if (watch_all(order->memory.arena, &order->wanted))
        ruleset_build(order->memory.arena, &order->wanted, &no_outputs, &made.fd);
    made.key = malloc(made.key_size);
    if (!made.key) {
        sys_close(made.fd);
        return NULL;
    }
    memcpy(made.key, order->key.bytes, made.key_size);
    struct ruleset *place = &rulesets.kept[rulesets.built++ % COUNT_OF(rulesets.kept)];
    forget(place);
    *place = made;
    return place;
}

static const struct ruleset *find(const struct text *key)
{
    for (size_t i = 0; i < COUNT_OF(rulesets.kept); i++) {
        const struct ruleset *each = &rulesets.kept[i];
        if (each->key && each->key_size == key->length &&
            memcmp(each->key, key->bytes, key->length) == 0 && !deadline_has_passed(each->end))
            return each;
    }
    return NULL;
}

static void fill_order(void *context)
{
    struct order *order = context;
    forget_all_if_changed();
    const struct ruleset *ruleset = find(&order->key) ?: build(order);
    order->fd = ruleset ? fcntl(ruleset->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

/* Paths have to mean the same to both, and a folder that is made has to be the caller's. */
static bool may_have_rules(struct arena *arena, const struct trapped *call)
{
    struct member caller = member_find(arena, call->tid);
    return caller.is_known && !caller.state.lineage.restriction.flags &&
           call->word_size == sizeof(long) && call->arguments[2] == geteuid() &&
           task_has_our_root(call->tid);
}

void rulesets_serve(struct arena *arena, const struct trapped *call)
{
    struct order order = {.memory = {arena, call->tid, call->word_size}, .key = {arena}, .fd = -1};
    if (may_have_rules(arena, call) && read_order(&order, call->arguments[1])) {
        pthread_mutex_lock(&lock);
        arena_try(arena, fill_order, &order);
        pthread_mutex_unlock(&lock);
    }
    if (order.fd < 0)
        trap_answer(call, EPERM);
    else
        trap_return_descriptor(call, order.fd, true);
    sys_close(order.fd);
}

/* One session's saving of a workspace. A keeper has a recorder, and so have undo and diff. */
#pragma once

#include "tools/checkpoint/git.h"
#include "tools/checkpoint/picture.h"
#include "tools/checkpoint/queue.h"

struct recorder {
    struct picture picture;
    const atomic_bool *is_abandoned; /* gives up on the first capture; may be NULL */
    bool has_begun;                  /* the whole workspace has been captured */
    int folder, running;             /* see queue.h; -1 until then */
    unsigned steps;
    size_t uncached; /* how many files have changed since the cache was written */
    uint64_t damage;
    int64_t began_ns;
    char base[OBJECT_NAME_LENGTH + 1]; /* of the first capture */
};

struct capture {
    bool is_queued;
    uint64_t bytes;
    const char *loss; /* says which large file is gone and could not be kept; or NULL */
};

void recorder_begin(struct recorder *recorder);

/* Copies what has changed into the queue, as the step that the heading describes. The first is the
 * whole workspace, and its heading must be that of a start. Makes the store if need be. */
struct capture recorder_capture(struct recorder *recorder, struct store *store,
                                struct heading heading);

/* Notes which step is under way, in case this process is killed. */
void recorder_announce(const struct recorder *recorder, struct arena *arena,
                       const struct heading *heading);

/* Both need work.lock, and a queue that has been stored. */
void recorder_write_cache(struct recorder *recorder, struct store *store);
void recorder_end(struct recorder *recorder, struct store *store);

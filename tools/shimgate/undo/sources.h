/* Inner: the stores that undo and diff read, and the words that the two share. */
#pragma once

#include "shim/session/session.h"
#include "tools/checkpoint/recorder.h"

#define SOURCE_HELP                                                                                \
    "  --workspace DIR  default: this one, or the nearest above it with checkpoints\n"             \
    "  --policy FILE    the policy of the session, if it names the workspace or the log\n"         \
    "  --log FILE       the ring of the session, beside which its checkpoints lie\n\n"

struct query {
    struct session_request request;
    const char *call; /* an id or its start, or NULL */
    uint64_t number;  /* 0 if none was given */
    char **operands;  /* that follow the number */
};

struct source {
    const struct query *query;
    struct guard guard;
    struct store store;
    struct recorder recorder;
    int reading;
    struct catalogue catalogue;
    const char *present; /* the workspace as a tree; NULL if it could not be saved */
    char **paths;        /* the operands, from the workspace */
};

/* Those that have checkpoints for this place, the one with the latest first. */
struct sources {
    struct source **items;
    size_t count;
    const char *workspace;
};

/* Reads the query's operands, and opens the stores. Returns 0, or an exit status after saying why.
 * `if_none` is the status if there are no checkpoints. */
int sources_open(struct arena *arena, struct query *query, struct sources *sources, int if_none);
void sources_close(struct sources *sources);

/* Sets `source->paths`, or the store's error. */
bool source_read_paths(struct source *source);

/* Paths are shown from the folder that a checkpoint is of, so this names it where that is needed.
 */
void source_name(const struct sources *sources, const struct source *source, FILE *to);

/* Saves the workspace as `source->present`. If the heading has a command, that is a step. Returns
 * why it failed, or NULL. */
const char *source_save(struct source *source, struct heading heading, queue_listener *listener);

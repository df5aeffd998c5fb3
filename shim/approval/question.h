/* What passes between a waiting command and the approver.
 *
 * The asker connects to RING.d/approver and sends one question: its size in 32 bits, then fields
 * that each end in a NUL. A keeper that asks for another process attaches that one's pidfd.
 * The approver sends one `struct reply`. An asker that gives up sends the reason in one byte. */
#pragma once

#include <sys/un.h>

#include "policy/base/text.h"
#include "policy/shell/reader.h"
#include "shim/ring/record.h"

#define APPROVER_SOCKET "approver"

enum {
    LARGEST_QUESTION = 64 << 20,
    ID_SIZE = 16
};

enum link_flag {
    LINK_REPEATS = 1,
    LINK_INDIRECT = 2,    /* a program starts it, and not a shell or a plain wrapper */
    LINK_THROUGH_ENV = 4, /* a script whose interpreter env has yet to find */
    LINK_TEXT_ONLY = 8,   /* no exec will ask about it */
    LINK_REACHES = 16,    /* it has destinations */
    LINK_ALLOWED = 32,    /* nothing but those needs approval */
    LINK_CONNECTING = 64, /* the keeper asks, for a program that is running */
};

/* One command that needs approval. */
struct link {
    const char *path, *cwd;     /* NULL for a builtin, and where only run time knows */
    const char *rule, *because; /* may be NULL */
    const char *trusted_name;   /* the bare name that an allow rule would match, or NULL */
    const char *destinations;   /* those that it is not granted, one a line; or NULL */
    uint64_t flags;
    uint64_t narrowness; /* the words that a saved rule needs to answer the ask rules */
    const struct shell_word *words;
    uint64_t count;
};

struct question {
    uint64_t session, session_flags;
    uint64_t timeout;     /* seconds */
    uint64_t must_record; /* the policy says log required */
    uint64_t caller;      /* differs once the asking process has become another program */
    uint64_t approval;    /* from the reply about the shell text that it comes from, or 0 */
    const char *via, *cwd, *path;
    const char *call, *secrets; /* for its records */
    const char *policy_file, *policy_base;
    const char *text;  /* what a shell is about to run; NULL if this is about one exec */
    const char *inner; /* the eval or sh -c within that text that holds every link, or NULL */
    char *const *argv;
    struct link *links;
    uint64_t link_count;
};

struct reply {
    uint64_t reason;   /* REASON_APPROVED, or the kind of denial */
    uint64_t approval; /* for shell text: what its commands are to quote */
    char id[ID_SIZE];
};

/* With its size in front. */
struct text question_encode(struct arena *arena, const struct question *question);

/* `fields` follows the size, and must outlive the question. False if they make no question. */
bool question_decode(struct arena *arena, const char *fields, size_t size,
                     struct question *question);

/* Its record, less who asked. */
struct record question_record(struct arena *arena, const struct question *question, const char *id);

/* The socket's address in an open RING.d, however long that folder's path is. */
struct sockaddr_un *approver_address(struct arena *arena, const char *ring, int folder);

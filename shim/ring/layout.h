/* The ring file, version 1, and the protocol that writers and readers share.
 *
 * The file is a row of 512-byte blocks: a header, the record area, the tail area and a spare copy
 * of the header. Record number T lives in block (T - 1) % blocks of the record area. Strings that
 * do not fit there continue in a run of blocks in the tail area, numbered in the same way. Such a
 * number is a ticket.
 *
 * The file is never mapped, since a mapped file that shrinks raises SIGBUS. A writer:
 *   1. reads the header, whose hints give the newest ticket;
 *   2. try-locks the next ticket's block (an OFD lock, which dies with its holder), and moves on
 *      to the following ticket if another writer has it;
 *   3. reads the block, and moves on if it already carries that ticket or a later one;
 *   4. writes a hint, so that the record counts as lost should step 5 never happen;
 *   5. writes the block, and unlocks.
 * Only a lock's holder writes a block, so a block's ticket only rises and none is issued twice.
 * A block's checksum is its commit word. Readers take no lock: they copy, then check.
 *
 * A writer pauses, for a quarter of a second at most, only while another is making the ring or has
 * stalled for a whole lap. A block that stays locked is passed over, and readers then count one
 * record too many as lost. Otherwise, records read plus records lost equal records written. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RING_MAGIC "SHIMRING"
#define RING_EXTRA "\x1f"
#define RING_DEFAULT_SIZE (64ULL << 20)
#define RING_SMALLEST_SIZE (16ULL << 10)
#define RING_LARGEST_SIZE (64ULL << 30)
#define RING_LAST_TICKET (1ULL << 53)
#define RING_LAST_TIME 9000000000000000000ULL /* in 2255 */

enum {
    RING_VERSION = 1,
    RING_BLOCK_SIZE = 512,
    RING_PAYLOAD_SIZE = 488,
    RING_INLINE_SIZE = 432,
    RING_STRINGS_LIMIT = 32 << 10,
    RING_HINTS = 8, /* a writer that wakes late sets one back, and the others outvote it */
};

enum ring_area {
    RING_RECORDS,
    RING_TAILS,
    RING_AREAS
};

/* Starts every hint and block. `check` covers all that follows it there. */
struct ring_stamp {
    uint64_t check, ring, ticket;
};

struct ring_identity {
    char magic[8];
    uint32_t version, reserved;
    uint64_t ring; /* random; new whenever the file is made anew */
    int64_t created_ns;
    uint32_t blocks[RING_AREAS];
    uint64_t check;
};

struct ring_header {
    struct ring_identity identity;
    char reserved[80];
    struct ring_stamp hints[RING_AREAS][RING_HINTS];
};

/* The strings of a record, in stored order. Each that is present ends in a NUL; argv follows. */
enum ring_string {
    RING_VIA,
    RING_RULE,
    RING_ANSWER,
    RING_USER,
    RING_PATH,
    RING_CWD,
    RING_DETAIL,
    RING_STRING_COUNT
};

/* A bit of `present`: RING_ANSWER holds the model's command. Earlier readers of this version
 * would take a string of its own for argv[0]. */
enum {
    RING_HAS_COMMAND = 1 << RING_STRING_COUNT
};

struct ring_fields {
    int64_t time_ns;
    uint64_t session;
    uint64_t tail;       /* the first ticket of the tail, or 0 */
    uint64_t tail_check; /* the sum of the tail blocks' checks */
    uint32_t pid, ppid, uid;
    uint8_t flags, origin;
    uint8_t
        has_extras; /* RING_USER goes on with each extra: RING_EXTRA, 'a' + its number, its text */
    uint8_t reserved;
    uint32_t length; /* of all strings */
    uint8_t type, verdict, reason;
    uint8_t present; /* a bit for each ring_string */
    char strings[RING_INLINE_SIZE];
};

struct ring_block {
    struct ring_stamp stamp;
    union {
        struct ring_fields fields;
        char payload[RING_PAYLOAD_SIZE];
    };
};

_Static_assert(sizeof(struct ring_header) == RING_BLOCK_SIZE, "the header is one block");
_Static_assert(sizeof(struct ring_block) == RING_BLOCK_SIZE, "blocks have no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

/* Finds accidents, not forgery. `size` is a multiple of 8. */
uint64_t ring_checksum(const void *bytes, size_t size);

/* `size` is that of the hint or block that `stamp` starts. */
void ring_seal(struct ring_stamp *stamp, size_t size, uint64_t ring, uint64_t ticket);
bool ring_is_sealed(const struct ring_stamp *stamp, size_t size);

/* The ticket in an intact hint or block of this ring, else 0. */
uint64_t ring_ticket(const struct ring_identity *identity, const struct ring_stamp *stamp,
                     size_t size);

bool ring_identity_is_valid(const struct ring_identity *identity);

uint64_t ring_block_index(const struct ring_identity *identity, enum ring_area area,
                          uint64_t ticket);
uint64_t ring_block_offset(const struct ring_identity *identity, enum ring_area area,
                           uint64_t ticket);
uint64_t ring_file_size(const struct ring_identity *identity);

/* The tail blocks that a record with `length` bytes of strings needs. */
size_t ring_tail_blocks(size_t length);

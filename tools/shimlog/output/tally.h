/* Counts strings in bounded memory. */
#ifndef TOOLS_SHIMLOG_OUTPUT_TALLY_H
#define TOOLS_SHIMLOG_OUTPUT_TALLY_H

#include "tools/shimlog/cli/process.h"

#define uthash_fatal(message) die("%s", message)
#include <uthash.h>

struct tally_item {
    uint64_t count;
    uint64_t weight; /* decides what is forgotten first */
    UT_hash_handle hh;
    char key[];
};

/* Start as all zeroes. Past some megabytes of different keys it forgets the rarest, so a count
 * may then be too low. */
struct tally {
    struct tally_item *items;
    size_t bytes;
    bool is_approximate;
};

/* `key` may hold NULs, and gets one more. */
void tally_add(struct tally *tally, const char *key, size_t length);

/* Puts the most frequent first, and returns it. The rest follow through `hh.next`. */
const struct tally_item *tally_sort(struct tally *tally);

#endif

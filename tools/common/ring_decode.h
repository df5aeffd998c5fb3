/* Turns a record's blocks back into a record. Part of the ring reader. */
#pragma once

#include "shim/ring/file.h"
#include "tools/common/ring_reader.h"

enum {
    TAIL_BATCH_BLOCKS = 128
};

/* Start as all zeroes. */
struct ring_decoder {
    uint64_t batch_first, batch_count;
    struct ring_block batch[TAIL_BATCH_BLOCKS];
    char strings[RING_STRINGS_LIMIT + RING_PAYLOAD_SIZE];
    char *argv[RING_STRINGS_LIMIT + 1];
};

/* `block` is an intact block of the record area. The record points into the decoder. */
enum gap_cause ring_decode(struct ring_decoder *decoder, const struct ring_file *file,
                           const struct ring_block *block, struct record *record);

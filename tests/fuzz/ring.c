/* The ring reader and writer on a damaged file, and the archive's parser on any line.
 *
 * Random bytes would never pass a checksum. So the input is a row of steps that write real
 * records, overwrite bytes, and seal what they overwrote. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim/ring/file.h"
#include "shim/ring/writer.h"
#include "tools/shimlog/chain/json_entry.h"
#include "tools/shimlog/output/lines.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

enum {
    MOST_STEPS = 64,
    MOST_BLOCKS = 256
};

struct input {
    const uint8_t *at, *end;
};

static unsigned take_byte(struct input *input)
{
    return input->at < input->end ? *input->at++ : 0;
}

static char *take_bytes(struct arena *arena, struct input *input, size_t *length)
{
    size_t wanted = take_byte(input), left = (size_t)(input->end - input->at);
    *length = wanted < left ? wanted : left;
    input->at += *length;
    return arena_copy(arena, (const char *)input->at - *length, *length);
}

static void append(struct arena *arena, const char *path, struct input *input)
{
    size_t length;
    char *argv[64] = {take_bytes(arena, input, &length), take_bytes(arena, input, &length)};
    for (size_t i = 2, count = take_byte(input) % COUNT_OF(argv); i < count; i++)
        argv[i] = argv[i - 2];
    struct record record = {.argv = argv, .detail = argv[1], .path = argv[0]};
    ring_append(arena, path, RING_SMALLEST_SIZE, &record);
}

static void reseal(struct ring_block *block, bool is_header)
{
    if (!is_header) {
        ring_seal(&block->stamp, sizeof *block, block->stamp.ring, block->stamp.ticket);
        return;
    }
    struct ring_header header;
    memcpy(&header, block, sizeof header);
    /* A ring of many gigabytes is valid, but slow to fuzz. */
    for (int area = 0; area < RING_AREAS; area++) {
        header.identity.blocks[area] %= MOST_BLOCKS;
        for (struct ring_stamp *hint = header.hints[area]; hint < header.hints[area] + RING_HINTS;
             hint++)
            ring_seal(hint, sizeof *hint, hint->ring, hint->ticket);
    }
    header.identity.check = ring_checksum(&header, offsetof(struct ring_identity, check));
    memcpy(block, &header, sizeof header);
}

static void overwrite(struct arena *arena, int fd, struct input *input, bool sealed)
{
    struct ring_block block = {0};
    off_t offset = take_byte(input) % (RING_SMALLEST_SIZE / sizeof block) * sizeof block;
    size_t length, within = take_byte(input) * 2;
    const char *bytes = take_bytes(arena, input, &length);
    REQUIRE(pread(fd, &block, sizeof block, offset) >= 0);
    memcpy((char *)&block + within, bytes,
           length < sizeof block - within ? length : sizeof block - within);
    if (sealed)
        reseal(&block, offset == 0);
    REQUIRE(pwrite(fd, &block, sizeof block, offset) > 0);
}

static void check_round_trip(struct arena *arena, const struct log_entry *entry)
{
    static struct json_entry parsed;
    struct text line = {.arena = arena}, other = {.arena = arena};
    json_add_members(&line, entry);
    text_add_char(&line, '}');
    REQUIRE(json_entry_parse(&parsed, line.bytes));
    REQUIRE(parsed.entry.record.seq == entry->record.seq && parsed.entry.lost == entry->lost);
    REQUIRE(vector_length(parsed.argv) == vector_length(entry->record.argv));
    for (size_t i = 0; parsed.argv[i]; i++)
        REQUIRE(equal(parsed.argv[i], entry->record.argv[i]));
    csv_add_line(&other, entry);
    other.length = 0;
    table_add_line(&other, entry, &(struct options){0});
    for (size_t i = 0; i + 1 < other.length; i++)
        REQUIRE((unsigned char)other.bytes[i] >= ' ');
}

static void read_all(struct arena *arena, const char *path)
{
    struct ring_reader *reader;
    if (ring_reader_open(&reader, path, false))
        return;
    uint64_t next = 1;
    for (struct log_entry entry; ring_reader_next(reader, &entry);
         next = log_entry_next_seq(&entry)) {
        REQUIRE(entry.record.seq == next);
        check_round_trip(arena, &entry);
    }
    ring_reader_close(reader);
}

static void parse_as_line(struct arena *arena, const uint8_t *data, size_t size)
{
    static struct json_entry parsed;
    if (json_entry_parse(&parsed, arena_copy(arena, (const char *)data, size)))
        table_add_line(&(struct text){.arena = arena}, &parsed.entry,
                       &(struct options){.all = true});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct input input = {data, data + size};
    int fd = memfd_create("ring", 0);
    const char *path = arena_format(&arena, "/proc/self/fd/%d", fd);
    REQUIRE(ring_create(&arena, path, RING_SMALLEST_SIZE) == 0);
    for (int steps = 0; steps < MOST_STEPS && input.at < input.end; steps++) {
        unsigned step = take_byte(&input) % 8;
        if (step < 4)
            append(&arena, path, &input);
        else if (step < 7)
            overwrite(&arena, fd, &input, step != 4);
        else
            REQUIRE(ftruncate(fd, (off_t)take_byte(&input) * 67) == 0);
    }
    read_all(&arena, path);
    parse_as_line(&arena, data, size);
    close(fd);
    arena_release(&arena);
    return 0;
}

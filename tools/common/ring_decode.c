#include "tools/common/ring_decode.h"

#include <string.h>

static enum gap_cause copy_tail(struct ring_decoder *decoder, const struct ring_file *file,
                                const struct ring_fields *fields, size_t count)
{
    const struct ring_block *blocks = &decoder->batch[fields->tail - decoder->batch_first];
    enum gap_cause cause = GAP_NONE;
    uint64_t check = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t ticket = ring_ticket(&file->header.identity, &blocks[i].stamp, sizeof *blocks);
        if (ticket > fields->tail + i)
            return GAP_OVERWRITTEN;
        if (ticket < fields->tail + i)
            cause = GAP_DAMAGED;
        check += blocks[i].stamp.check;
        memcpy(decoder->strings + RING_INLINE_SIZE + i * RING_PAYLOAD_SIZE, blocks[i].payload,
               RING_PAYLOAD_SIZE);
    }
    return check == fields->tail_check ? cause : GAP_DAMAGED;
}

static enum gap_cause load_tail(struct ring_decoder *decoder, const struct ring_file *file,
                                const struct ring_fields *fields)
{
    size_t count = ring_tail_blocks(fields->length);
    if (!fields->tail || fields->tail >= RING_LAST_TICKET)
        return GAP_DAMAGED;
    /* Tails mostly follow one another, but one read ahead of its writer needs reading again. */
    if (fields->tail >= decoder->batch_first &&
        fields->tail + count <= decoder->batch_first + decoder->batch_count &&
        copy_tail(decoder, file, fields, count) == GAP_NONE)
        return GAP_NONE;
    size_t wanted = count < TAIL_BATCH_BLOCKS / 8 ? TAIL_BATCH_BLOCKS / 8 : count;
    decoder->batch_count = 0;
    if (ring_read(file, decoder->batch, wanted * RING_BLOCK_SIZE,
                  ring_block_offset(&file->header.identity, RING_TAILS, fields->tail)))
        return GAP_DAMAGED;
    decoder->batch_first = fields->tail;
    decoder->batch_count = wanted;
    return copy_tail(decoder, file, fields, count);
}

static void split_extras(char *rest, struct record *record)
{
    const char *user = strsep(&rest, RING_EXTRA);
    record->user = user && *user ? user : NULL;
    for (const char *extra; (extra = strsep(&rest, RING_EXTRA));)
        if (*extra >= 'a' && *extra < 'a' + EXTRA_COUNT)
            record->extra[*extra - 'a'] = extra + 1;
}

static bool split_strings(struct ring_decoder *decoder, const struct ring_fields *fields,
                          struct record *record)
{
    const char **strings[RING_STRING_COUNT] = {
        [RING_VIA] = &record->via,       [RING_RULE] = &record->rule,
        [RING_ANSWER] = &record->answer, [RING_USER] = &record->user,
        [RING_PATH] = &record->path,     [RING_CWD] = &record->cwd,
        [RING_DETAIL] = &record->detail,
    };
    if (fields->present & RING_HAS_COMMAND)
        strings[RING_ANSWER] = &record->command;
    char *at = decoder->strings, *end = at + fields->length;
    if (at < end && end[-1])
        return false;
    for (int i = 0; i < RING_STRING_COUNT; i++) {
        if (!(fields->present >> i & 1))
            continue;
        if (at == end)
            return false;
        *strings[i] = at;
        at += strlen(at) + 1;
    }
    char **argv = decoder->argv;
    for (; at < end; at += strlen(at) + 1)
        *argv++ = at;
    *argv = NULL;
    if (fields->has_extras)
        split_extras((char *)record->user, record);
    return true;
}

enum gap_cause ring_decode(struct ring_decoder *decoder, const struct ring_file *file,
                           const struct ring_block *block, struct record *record)
{
    const struct ring_fields *fields = &block->fields;
    if (fields->length > RING_STRINGS_LIMIT || (uint64_t)fields->time_ns > RING_LAST_TIME)
        return GAP_DAMAGED;
    memcpy(decoder->strings, fields->strings, RING_INLINE_SIZE);
    enum gap_cause cause =
        fields->length > RING_INLINE_SIZE ? load_tail(decoder, file, fields) : GAP_NONE;
    if (cause)
        return cause;
    *record = (struct record){.type = fields->type,
                              .verdict = fields->verdict,
                              .reason = fields->reason,
                              .origin = fields->origin,
                              .flags = fields->flags,
                              .seq = block->stamp.ticket,
                              .time_ns = fields->time_ns,
                              .session = fields->session,
                              .pid = fields->pid,
                              .ppid = fields->ppid,
                              .uid = fields->uid,
                              .argv = decoder->argv};
    return split_strings(decoder, fields, record) ? GAP_NONE : GAP_DAMAGED;
}

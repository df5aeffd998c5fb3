/* An entry as an RFC 5424 message. */
#pragma once

#include "policy/base/text.h"
#include "tools/common/ring_reader.h"

/* 32473 is the enterprise number that RFC 5612 sets aside for examples. */
#define DEFAULT_SD_ID "shimgate@32473"

struct message_maker {
    char host[256];
    const char *sd_id;
    struct text message, value;
};

/* Dies if `sd_id` is not one. */
void message_maker_start(struct message_maker *maker, struct arena *arena, const char *sd_id);

/* At most 8,000 bytes, which rsyslog takes whole by default. It lasts until the next call. */
const struct text *message_make(struct message_maker *maker, const struct log_entry *entry);

/* One entry as JSON. */
#pragma once

#include "policy/base/text.h"
#include "tools/common/ring_reader.h"

/* The object without its closing brace, so that an archive can add to it. */
void json_add_members(struct text *text, const struct log_entry *entry);

/* Digits with perhaps a fraction; or null, since a record may hold any text there. */
void json_add_decimal(struct text *text, const char *digits);

/* One entry as one line of a table, of JSON or of CSV. */
#pragma once

#include "policy/base/text.h"
#include "tools/common/ring_reader.h"

void table_add_heading(struct text *text, bool color);
void table_add_line(struct text *text, const struct log_entry *entry, bool color);

/* The escape sequence for an entry's outcome, and the one that ends it; empty without `color`. */
const char *table_color(const struct log_entry *entry, bool color);
const char *table_plain(bool color);

/* The command, then any remarks as a comment. */
void table_add_command(struct text *text, const struct record *record, bool color);

/* The object without its closing brace, so that an archive can add to it. */
void json_add_members(struct text *text, const struct log_entry *entry);

void csv_add_heading(struct text *text);
void csv_add_line(struct text *text, const struct log_entry *entry);

/* One entry as one line of a table, of JSON or of CSV. */
#pragma once

#include "tools/common/entry/json.h"
#include "tools/shimlog/cli/options.h"

void table_add_heading(struct text *text, bool color);
void table_add_line(struct text *text, const struct log_entry *entry,
                    const struct options *options);

/* Whether the table and the tree leave the record out. A filter that names it brings it back. */
bool table_folds(const struct record *record, const struct options *options);
void table_add_folded(struct text *text, uint64_t count);

/* The escape sequence for an entry's outcome, and the one that ends it; empty without `color`. */
const char *table_color(const struct log_entry *entry, bool color);
const char *table_plain(bool color);

/* The command, then any remarks as a comment. */
void table_add_command(struct text *text, const struct record *record,
                       const struct options *options);

void csv_add_heading(struct text *text);
void csv_add_line(struct text *text, const struct log_entry *entry);

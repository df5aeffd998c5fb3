/* The rings and archives named on the command line, as one stream in order of time. A record that
 * several of them hold comes up once, and a gap that another can fill is filled. */
#pragma once

#include "tools/shimlog/cli/options.h"

struct logs;

/* Dies if one cannot be read. */
struct logs *logs_open(const struct options *options);

/* NULL if there is no more for now. The entry lasts until the next call. It is not filtered. */
const struct log_entry *logs_next(struct logs *logs);

/* Returns the exit status. `damage`, unless NULL, gets the lines that were said about damage. */
int logs_close(struct logs *logs, const char **damage);

/* One ring by itself, for `archive` and `forward`. Dies if it cannot be read. */
struct ring_reader *logs_open_ring(const struct options *options, const char *path);

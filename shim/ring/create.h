/* Opens a ring for writing, making or mending it where that harms no other file. */
#pragma once

#include "shim/ring/file.h"

/* Returns 0 or -errno. Either way the caller closes `file->fd`. */
int ring_open_for_writing(struct arena *scratch, struct ring_file *file, const char *path,
                          uint64_t size);

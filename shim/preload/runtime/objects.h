/* The objects that the loader has mapped. Walking them takes the loader's lock, so it is done only
 * at load and where a shell calls dlopen. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/preload/runtime/symbols.h"

struct object {
    const char *path; /* NULL if there is no such object */
    bool is_program;
};

struct object object_holding(const void *address);
size_t object_count(void);

const char *own_library_path(void);
bool loader_is_musl(void);

/* Returns the function to call in place of the one named, or NULL to leave it. */
typedef void *call_replacement(const char *name);

/* Points elsewhere the calls that objects make to other objects, from the object numbered `first`
 * on. libc's calls within itself stay. */
bool redirect_calls(size_t first, call_replacement *in_program, call_replacement *in_library);

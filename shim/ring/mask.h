/* Copies strings into a record with their secrets hidden. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MASK "***"

/* Bounded room for NUL-terminated strings. */
struct packer {
    char *next, *end;
    bool masked, truncated;
};

/* Each adds strings with their NULs, cut short where the room ends. A secret is found before
 * the cut, so no part of one is left. */
void pack_plain(struct packer *packer, const char *string);
void pack_masked(struct packer *packer, const char *string);
void pack_masked_argv(struct packer *packer, char *const *argv);

/* How the user's compiled policy reaches other processes: as its digest, followed by the image
 * itself if it is small, or else by the path of a file that holds it. Root also leaves a copy
 * in the temp folder for other users, if the policy's own files let them read. */
#pragma once

#include "policy/judge/judge.h"
#include "policy/language/compile.h"

/* As a session's start record has it. */
const char *snapshot_digest(struct arena *arena, const struct compiled_policy *compiled);

/* Returns the text to hand on, or NULL if the image is large and no folder can be written. */
const char *snapshot_save(struct arena *arena, const struct session *session,
                          const struct compiled_policy *compiled);

/* Returns a private copy of the image, or NULL with the cause in `*error`. */
const struct image *snapshot_load(struct arena *arena, const struct session *session,
                                  const char *text, const char **error);

/* The file that holds the image, or NULL if the text itself does. */
const char *snapshot_file(const char *text);

/* Writes the file again if it has been removed. */
void snapshot_restore(struct arena *arena, const char *text, const struct image *image);

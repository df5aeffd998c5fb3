/* Which hooks and servers a person has seen.
 *
 * The agent's own tools can write its settings. So before they do, the keeper lists what the file
 * names (tools/keeper/files/unseen.h). While that list exists, nothing else in the file is trusted.
 * It has SEEN_HEADER, the file's path, and each entry's digest, on a line each. */
#pragma once

#include "policy/judge/judge.h"

#define SEEN_HEADER "shimgate-seen 1"

/* The lists lie beside the user's policy. Both are NULL if there is no home. */
const char *seen_folder(struct arena *arena, char *const *envp);
const char *seen_list(struct arena *arena, char *const *envp, const char *file);

/* What follows the header; "" if it cannot be read, and NULL if there is no list. */
const char *seen_read(struct arena *arena, const char *list);

/* The `settings` rules that name hooks or servers. */
struct candidates settings_naming_commands(const struct judge *judge);

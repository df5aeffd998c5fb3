/* Taking values of an expected kind from a document. All take NULL for a table, and give NULL for
 * a member that is missing or null. */
#pragma once

#include "policy/document/document.h"
#include "tools/shimgate/import/import.h"

/* A value of another kind fails the import, and gives NULL. */
const struct value *value_expect(struct import *import, const struct value *value,
                                 enum value_kind kind);
const struct value *value_get(struct import *import, const struct value *table, const char *key,
                              enum value_kind kind);
const char *value_text(struct import *import, const struct value *table, const char *key,
                       enum value_kind kind);

/* A string that must be one of the space-separated `choices`. */
const char *value_choice(struct import *import, const struct value *table, const char *key,
                         const char *choices);

/* False if the member is missing. */
bool value_is(struct import *import, const struct value *table, const char *key, bool wanted);

/* Notes each member that is not one of the space-separated `known` as NOT ENFORCED. */
void value_note_others(struct import *import, const struct value *table, const char *known);

/* A string, or a list of them, as a NULL-terminated vector. */
const char **value_strings(struct import *import, const struct value *value);

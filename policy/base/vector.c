#include "policy/base/vector.h"

void vector_add(struct vector *vector, const char *word)
{
    ARENA_PUSH(vector->arena, vector->items, vector->count, (char *)word);
}

void vector_add_all(struct vector *vector, char *const *words)
{
    for (; words && *words; words++)
        vector_add(vector, *words);
}

char **vector_end(struct vector *vector, char *const *rest)
{
    vector_add_all(vector, rest);
    vector_add(vector, NULL);
    return vector->items;
}

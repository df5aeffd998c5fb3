#include "policy/base/vector.h"

#include "policy/base/text.h"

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

bool vectors_equal(char *const *a, char *const *b)
{
    for (; *a && *b; a++, b++)
        if (!equal(*a, *b))
            return false;
    return *a == *b;
}

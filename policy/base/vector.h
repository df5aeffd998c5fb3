/* Builds a list of strings that ends in NULL, such as an argv. */
#pragma once

#include "policy/base/arena.h"

/* Start as {arena}. The strings are not copied. */
struct vector {
    struct arena *arena;
    char **items;
    size_t count;
};

void vector_add(struct vector *vector, const char *word);

/* Both add words up to the first NULL. */
void vector_add_all(struct vector *vector, char *const *words);
#define VECTOR_ADD(vector, ...) vector_add_all(vector, (char **)(const char *[]){__VA_ARGS__, NULL})

/* Adds `rest`, which may be NULL, and returns the finished list. */
char **vector_end(struct vector *vector, char *const *rest);

bool vectors_equal(char *const *a, char *const *b);

/* The rules that allow-always would save. */
#pragma once

#include "shim/approval/question.h"

struct standing_rules {
    char **rules;          /* NULL-terminated; each is whole lines, and safe to print */
    const char *shortfall; /* why some link, or all, would be allowed only once; or NULL */
};

struct standing_rules propose_rules(struct arena *arena, const struct question *question);

/* The rules that allow-always would save. */
#pragma once

#include "shim/approval/question.h"

struct standing_rule {
    const char *line; /* such as "allow git push"; safe to print */
    bool is_exact;
};

struct standing_rules {
    struct standing_rule *rules;
    size_t count;
    const char *shortfall; /* why some link, or all, would be allowed only once; or NULL */
};

struct standing_rules propose_rules(struct arena *arena, const struct question *question);

/* With its clauses, each line indented by `indent` and ended by `newline`. */
const char *standing_rule_text(struct arena *arena, const struct standing_rule *rule,
                               const char *indent, const char *newline);

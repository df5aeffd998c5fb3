/* Chooses entries. */
#pragma once

#include "policy/base/arena.h"
#include "tools/common/ring_reader.h"

struct session_prefix {
    uint64_t value, mask;
};

/* All zeroes lets everything through. */
struct filter {
    bool denied, has_until;
    int64_t since_ns, until_ns;
    uint64_t types, verdicts, reasons; /* a bit for each */
    const char **programs, **calls;
    struct session_prefix *sessions;
    uint32_t *pids;
    size_t program_count, session_count, pid_count, call_count;
};

/* Adds an option such as --since. Dies if the value is wrong. */
void filter_add(struct filter *filter, struct arena *arena, const char *name, const char *value);

/* A gap passes unless it ended too early, since what was lost might have matched. */
bool filter_passes(const struct filter *filter, const struct log_entry *entry);

/* Times as people type them. */
#pragma once

#include "tools/common/ring_reader.h"

/* The first and last nanosecond of what was named: "2026-03-01" is a whole day. */
struct period {
    int64_t first_ns, last_ns;
};

/* A time with no zone is local. */
bool when_parse(const char *typed, int64_t now_ns, struct period *period);

/* The presets as they were written. Generated at build time, and linked only into the tools. */
#pragma once

#include "policy/language/compile.h"

extern const struct policy_source preset_sources[];
extern const size_t preset_source_count;

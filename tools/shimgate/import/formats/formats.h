/* One reader for each product. Each adds rules, settings and notes to the import. */
#pragma once

#include "tools/shimgate/import/value.h"

void read_claude(struct import *import, const struct value *settings);
void read_codex(struct import *import, const struct value *calls);
void read_gemini(struct import *import, const struct value *document);
void read_cloddsbot(struct import *import, const struct value *approvals);
void read_openclaw(struct import *import, const struct value *approvals);

/* The two exec-approvals.json differ in their keys. */
bool is_cloddsbot(const struct value *approvals);

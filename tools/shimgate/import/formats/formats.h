/* One reader for each product. Each adds rules, settings and notes to the import. */
#pragma once

#include "tools/shimgate/import/value.h"

void read_claude(struct import *import, const struct value *settings);
void read_codex(struct import *import, const struct value *calls);
void read_codex_config(struct import *import, const struct value *config);
void read_gemini_settings(struct import *import, const struct value *settings);
void read_gemini(struct import *import, const struct value *document);
void read_cloddsbot(struct import *import, const struct value *approvals);
void read_openclaw(struct import *import, const struct value *approvals);

/* The two exec-approvals.json differ in their keys. */
bool is_cloddsbot(const struct value *approvals);

/* Parts of Claude Code's settings. */
void read_claude_sandbox(struct import *import, const struct value *settings);

/* Whose settings the file being read holds. One that may be either is neither. */
struct claude_scope {
    bool is_users, is_projects;
    const char *folder;  /* a shape of the folder that holds it, with a last slash */
    const char *project; /* the project's folder, or else the working directory */
};

struct claude_scope claude_scope(struct import *import);

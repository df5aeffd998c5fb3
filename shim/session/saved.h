/* Rules that a person saves while agents run, by allow-always or `shimgate allow`.
 *
 * The tool adds a rule to a policy file, and then appends an entry to a list in RING.d: the file's
 * path, a newline, the rule and a NUL. A session takes the entries that were appended after it
 * began and that name one of its own files. A rule counts only while the file holds it too, so
 * writing either alone loosens nothing, and deleting the rule takes it back. */
#pragma once

#include "policy/judge/judge.h"
#include "policy/language/compile.h"

#define SAVED_LIST "saved-1"
/* Starts the line above each saved rule, which tells it from a piece of the user's own text. */
#define SAVED_COMMENT "# Approved by "

/* NULL if the session takes no saved rules. */
const char *saved_list_path(struct arena *arena, const struct session *session);

/* What a session that begins now is to pass over. */
uint64_t saved_list_size(struct arena *arena, const char *ring);

/* The number of the line at which `policy` holds the saved rule, whole; or 0. */
unsigned saved_rule_line(const char *policy, const char *rule);

struct saved_rules {
    struct policy_addition *additions;
    size_t count;
    bool is_unread; /* the list could not be read, which may pass */
};

/* In a sandbox the policy files are missing or out of date, so the list alone may have to do. */
struct saved_rules saved_rules(const struct judge *judge, bool in_sandbox);

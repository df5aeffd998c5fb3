/* The words for what a record holds as numbers. */
#pragma once

#include "policy/base/text.h"
#include "tools/common/ring_reader.h"

enum vocabulary {
    TYPES,
    VERDICTS,
    REASONS,
    GAP_CAUSES,
    ORIGINS,
};

enum {
    UNKNOWN_NUMBER = 255
};

/* "unknown" and UNKNOWN_NUMBER stand for whatever a later release added. */
const char *name_of(enum vocabulary vocabulary, unsigned number);
unsigned number_named(enum vocabulary vocabulary, const char *name);

/* A decision other than allow, whether or not it was enforced. */
bool is_refusal(const struct record *record);

/* The verdict, "would-deny" in audit mode, or the type of a record that is no decision. */
const char *outcome_name(const struct record *record);

const char *base_name(const char *path);

/* The name of the file that was judged. */
const char *program_name(const struct record *record);

/* Sixteen hexadecimal digits: a session's or a ring's id. */
void add_id(struct text *text, uint64_t id);

/* RFC 3339 in UTC, to the microsecond. */
void add_utc_time(struct text *text, int64_t time_ns);
void add_local_time(struct text *text, int64_t time_ns);

/* argv as a shell would read it back, safe for a terminal. */
void add_command(struct text *text, const struct record *record);

/* What else there is to say about a record: detail, rule and warnings. May add nothing. */
void add_remarks(struct text *text, const struct record *record);

/* "12 records lost: overwritten before they were read" */
void add_gap_account(struct text *text, const struct log_entry *gap);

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

/* The same for reading: the model's own command in place of an agent's wrapper, cut to `width`. */
void add_short_command(struct text *text, const struct record *record, size_t width);

/* Shortens what was added since `start` to about that many bytes, ending it in dots. */
void cut_to_width(struct text *text, size_t start, size_t width);

/* Whether a string, which may be NULL, is a number as JSON writes one. */
bool is_decimal(const char *digits);

/* "35 ms" or "2.4 s", from seconds; "-" if that is no number. */
void add_duration(struct text *text, const char *seconds);

/* An allowed command that the model did not ask for: the agent's own, or part of a user's hook. */
bool is_housekeeping(const struct record *record);

/* What else there is to say about a record: detail, rule and warnings. May add nothing. */
void add_remarks(struct text *text, const struct record *record);

/* "12 records lost: overwritten before they were read" */
void add_gap_account(struct text *text, const struct log_entry *gap);

/* The fields of an entry. JSON, CSV and syslog are all written from this one table, and JSON is
 * read back by it. */
#pragma once

#include "tools/common/entry/names.h"

/* The first three are quoted in JSON. The last two hold logged text, which needs escaping. */
enum field_kind {
    FIELD_WORD, /* a number that `vocabulary` names */
    FIELD_ID,
    FIELD_TIME,
    FIELD_COUNT,
    FIELD_PROCESS_ID,
    FIELD_FLAG,
    FIELD_STRING,
    FIELD_ARGV,
};

enum field_scope {
    IN_ALL,
    IN_RECORDS,
    IN_ANSWERS,
    IN_GAPS,
    WHERE_SET, /* of a word or a string */
};

/* What JSON makes of a FIELD_STRING. */
enum field_shape {
    SHAPE_TEXT,
    SHAPE_NUMBER,
    SHAPE_LIST,
    SHAPE_PAIRS
};

struct field {
    const char *name;  /* NULL ends the table */
    const char *key;   /* as JSON has it, from the comma to a string's opening quote */
    size_t key_length; /* without that quote */
    enum field_scope scope;
    enum field_kind kind;
    size_t offset; /* in a log_entry */
    enum vocabulary vocabulary;
    unsigned flag;
    enum field_shape shape;
};
extern const struct field entry_fields[];

#define FIELD_OF(type, entry, field) (*(type *)((char *)(entry) + (field)->offset))

static inline bool field_applies(const struct field *field, const struct log_entry *entry)
{
    const struct record *record = &entry->record;
    if (field->scope == WHERE_SET)
        return field->kind == FIELD_STRING ? !!FIELD_OF(const char *, entry, field)
                                           : !!FIELD_OF(unsigned, entry, field);
    if (field->scope == IN_ANSWERS)
        return !entry->gap && (record->type == RECORD_ANSWER || record->answer || record->user);
    return field->scope != (entry->gap ? IN_RECORDS : IN_GAPS);
}

/* Adds the value, unquoted, of a field that holds no logged text. */
void field_add(struct text *text, const struct field *field, const struct log_entry *entry);

#include "tools/common/entry/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char *name_of(enum vocabulary vocabulary, unsigned number)
{
    static const char *const types[] = {"decision",   "question",   "answer", "timeout", "start",
                                        "connection", "checkpoint", "end",    "change"};
    static const char *const origins[] = {"",        "call",        "user-hook", "user-server",
                                          "project", "housekeeping"};
    if (vocabulary == ORIGINS && number < COUNT_OF(origins))
        return origins[number];
    if (vocabulary == VERDICTS)
        return verdict_name(number);
    if (vocabulary == REASONS)
        return reason_name(number);
    if (vocabulary == TYPES && number < COUNT_OF(types))
        return types[number];
    return vocabulary == GAP_CAUSES && number < GAP_CAUSE_COUNT ? gap_cause_name(number)
                                                                : "unknown";
}

unsigned number_named(enum vocabulary vocabulary, const char *name)
{
    for (unsigned number = 0;; number++) {
        const char *known = name_of(vocabulary, number);
        if (*known == 'u' && equal(known, "unknown"))
            return UNKNOWN_NUMBER;
        if (*known == *name && equal(known, name))
            return number;
    }
}

bool is_refusal(const struct record *record)
{
    return record->type == RECORD_DECISION && record->verdict != VERDICT_ALLOW;
}

const char *outcome_name(const struct record *record)
{
    if (record->type != RECORD_DECISION)
        return name_of(TYPES, record->type);
    if (is_refusal(record) && !(record->flags & RECORD_ENFORCED))
        return record->verdict == VERDICT_ASK ? "would-ask" : "would-deny";
    return verdict_name(record->verdict);
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

const char *program_name(const struct record *record)
{
    /* argv[0] is the caller's to choose, so it cannot stand for the program. */
    return base_name(record->path && *record->path ? record->path
                     : record->argv[0]             ? record->argv[0]
                                                   : "");
}

void add_id(struct text *text, uint64_t id)
{
    char digits[16];
    for (size_t i = sizeof digits; i--; id >>= 4)
        digits[i] = "0123456789abcdef"[id & 15];
    text_add_bytes(text, digits, sizeof digits);
}

/* Neighbouring records mostly share their second. */
static void add_second(struct text *text, time_t second, bool local)
{
    static struct {
        time_t second;
        char words[32];
    } latest[2];
    if (latest[local].second != second || !*latest[local].words) {
        struct tm fields;
        latest[local].second = second;
        strftime(latest[local].words, sizeof latest->words, local ? "%F %T" : "%FT%T",
                 local ? localtime_r(&second, &fields) : gmtime_r(&second, &fields));
    }
    text_add(text, latest[local].words);
}

void add_utc_time(struct text *text, int64_t time_ns)
{
    char fraction[] = ".000000Z";
    uint64_t microseconds = (uint64_t)time_ns % NANOSECONDS / 1000;
    for (int i = 6; i > 0; i--, microseconds /= 10)
        fraction[i] = (char)('0' + microseconds % 10);
    add_second(text, time_ns / NANOSECONDS, false);
    text_add_bytes(text, fraction, sizeof fraction - 1);
}

void add_local_time(struct text *text, int64_t time_ns)
{
    add_second(text, time_ns / NANOSECONDS, true);
}

/* Most words need no quoting, and text_add_quoted takes its time to find that out. */
static void add_word(struct text *text, const char *word)
{
    const char *end = word;
    while ((*end >= '+' && *end <= ':') || (*end >= 'a' && *end <= 'z') ||
           (*end >= '@' && *end <= 'Z') || *end == '_' || *end == '=')
        end++;
    if (*end || end == word)
        text_add_quoted(text, word);
    else
        text_add_bytes(text, word, (size_t)(end - word));
}

void add_command(struct text *text, const struct record *record)
{
    if (!record->argv[0] && record->path)
        add_word(text, record->path);
    for (char *const *word = record->argv; *word; word++) {
        if (word != record->argv)
            text_add_char(text, ' ');
        add_word(text, *word);
    }
}

void cut_to_width(struct text *text, size_t start, size_t width)
{
    if (text->length - start <= width)
        return;
    text->length = start + width;
    while (text->length > start && (text->bytes[text->length] & 0xc0) == 0x80)
        text->length--;
    text_add(text, "...");
}

void add_short_command(struct text *text, const struct record *record, size_t width)
{
    size_t start = text->length;
    /* A record of the shell reader has the model's command too, but is about one link of it. */
    bool is_about_shell = record->origin == ORIGIN_CALL || ends_with(program_name(record), "sh");
    if (record->command && is_about_shell)
        text_add_visible(text, record->command);
    else
        add_command(text, record);
    cut_to_width(text, start, width);
}

bool is_decimal(const char *digits)
{
    size_t whole = digits ? strspn(digits, "0123456789") : 0;
    if (!whole || (*digits == '0' && whole > 1))
        return false;
    size_t fraction = digits[whole] == '.' ? strspn(digits + whole + 1, "0123456789") : 0;
    return !digits[whole + (fraction ? fraction + 1 : 0)];
}

void add_duration(struct text *text, const char *seconds)
{
    char words[32] = "-";
    double value = is_decimal(seconds) ? strtod(seconds, NULL) : -1;
    if (value >= 1)
        snprintf(words, sizeof words, "%.1f s", value);
    else if (value >= 0)
        snprintf(words, sizeof words, "%.0f ms", value * 1000);
    text_add(text, words);
}

bool is_housekeeping(const struct record *record)
{
    return record->verdict == VERDICT_ALLOW && record->type == RECORD_DECISION &&
           (record->origin == ORIGIN_HOUSEKEEPING || record->origin == ORIGIN_USER_HOOK);
}

static void add_remark(struct text *text, size_t start, const char *label, const char *value)
{
    if (!value || (!*value && !*label))
        return;
    text_add(text, text->length > start ? "; " : "");
    text_add(text, label);
    text_add_visible(text, value);
}

/* python3 may be python3.11; a file that has nothing to do with its name is worth showing. */
static bool runs_under_another_name(const struct record *record)
{
    if (!record->path || !record->argv[0])
        return false;
    const char *called = base_name(record->argv[0]);
    called += *called == '-';
    return !*called || !strstr(base_name(record->path), called);
}

void add_remarks(struct text *text, const struct record *record)
{
    static const struct {
        unsigned flag;
        const char *words;
    } warnings[] = {{RECORD_AGENT, "agent"},
                    {RECORD_UNGUARDED, "unguarded"},
                    {RECORD_GRANT_VOID, "grant void"},
                    {RECORD_UNVERIFIED, "unverified"},
                    {RECORD_TRUNCATED, "truncated"}};
    size_t start = text->length;
    add_remark(text, start, "", record->answer);
    add_remark(text, start, "by ", record->user);
    add_remark(text, start, "status ", record->extra[EXTRA_STATUS]);
    if (record->extra[EXTRA_DURATION]) {
        add_remark(text, start, "after ", "");
        add_duration(text, record->extra[EXTRA_DURATION]);
    }
    if (record->extra[EXTRA_CALL] && (record->origin == ORIGIN_CALL || record->type == RECORD_END))
        add_remark(text, start, "call ", record->extra[EXTRA_CALL]);
    else
        add_remark(text, start, "", name_of(ORIGINS, record->origin));
    for (size_t i = 0; i < COUNT_OF(warnings); i++)
        if (record->flags & warnings[i].flag)
            add_remark(text, start, "", warnings[i].words);
    add_remark(text, start, record_is_kernels(record) ? "by the kernel: " : "", record->detail);
    if (runs_under_another_name(record))
        add_remark(text, start, "file ", record->path);
    if (record->verdict != VERDICT_ALLOW)
        add_remark(text, start, "rule ", record->rule);
}

void add_gap_account(struct text *text, const struct log_entry *gap)
{
    static const char *const causes[GAP_CAUSE_COUNT] = {
        [GAP_OVERWRITTEN] = "overwritten by newer ones",
        [GAP_MISSING] = "never finished, or cut from the file",
        [GAP_DAMAGED] = "damaged",
    };
    if (gap->gap == GAP_REPLACED)
        text_add(text, "the ring was replaced; records not read by then are lost");
    else
        text_format(text, "%lu record%s lost: %s", gap->lost, gap->lost == 1 ? "" : "s",
                    causes[gap->gap]);
}

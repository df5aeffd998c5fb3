/* shimlog calls: one row for each command that the model asked for. */
#include "tools/shimlog/input/calls.h"

#include <stdio.h>
#include <string.h>

#include "tools/common/entry/json.h"
#include "tools/common/json_text.h"
#include "tools/shimlog/cli/process.h"
#include "tools/shimlog/output/lines.h"
#include "tools/shimlog/output/words.h"

enum {
    ID_WIDTH = 8,
    COMMAND_WIDTH = 100,
    MOST_EVENTS = 5
};

static void add_events(struct text *text, const struct call *call, const char *name,
                       enum record_type type)
{
    text_format(text, ",\"%s\":[", name);
    size_t start = text->length;
    for (const struct call_event *event = call->events; event; event = event->next) {
        const struct record *record = &event->record;
        if (record->type != type || (type == RECORD_CHECKPOINT && record->reason != REASON_ALLOWED))
            continue;
        text_add(text, text->length > start ? "," : "");
        if (type != RECORD_DECISION) {
            json_add_string(text, record->detail);
            continue;
        }
        text_format(text, "{\"reason\":\"%s\"", reason_name(record->reason));
        json_add_member(text, "detail", record->detail);
        json_add_member(text, "rule", record->rule);
        json_add_member(text, "rule_id", record->extra[EXTRA_RULE_ID]);
        json_add_member(text, "via", record->via);
        json_add_member(text, "path", record->path);
        text_format(text, ",\"seq\":%lu}", record->seq);
    }
    text_add_char(text, ']');
}

static void add_json(struct text *text, const struct call *call)
{
    text_add(text, "{\"call\":");
    json_add_string(text, call->id);
    text_add(text, ",\"time\":\"");
    add_utc_time(text, call->time_ns);
    text_add(text, "\",\"session\":\"");
    add_id(text, call->session);
    text_add_char(text, '"');
    json_add_member(text, "command", call->command);
    text_format(text, ",\"truncated\":%s", call->is_cut ? "true" : "false");
    text_format(text,
                ",\"verdict\":\"%s\",\"enforced\":%s,\"status\":", verdict_name(call->verdict),
                call->is_enforced ? "true" : "false");
    json_add_decimal(text, call->status);
    text_add(text, ",\"duration\":");
    json_add_decimal(text, call->duration);
    add_events(text, call, "refusals", RECORD_DECISION);
    add_events(text, call, "destinations", RECORD_CONNECTION);
    add_events(text, call, "checkpoints", RECORD_CHECKPOINT);
    text_add(text, "}\n");
}

/* Fills up to `width` whatever was added since `start`, which came from the log. */
static void end_column(struct text *text, size_t start, size_t width)
{
    while (text->length < start + width)
        text_add_char(text, ' ');
    text_add(text, "  ");
}

static void add_columns(struct text *text, const struct call *call, bool color)
{
    add_local_time(text, call->time_ns);
    text_add(text, "  ");
    size_t start = text->length;
    text_add_visible(text, arena_copy(text->arena, call->id, strnlen(call->id, ID_WIDTH)));
    end_column(text, start, ID_WIDTH);
    struct log_entry summary = {
        .record = {.verdict = call->verdict, .flags = call->is_enforced ? RECORD_ENFORCED : 0}};
    text_add(text, table_color(&summary, color));
    start = text->length;
    text_add(text, call_outcome(call));
    end_column(text, start, strlen("would-deny"));
    text_add(text, table_plain(color));
    start = text->length;
    text_add_visible(text, call->status ?: "-");
    end_column(text, start, strlen("STATUS"));
    start = text->length;
    add_duration(text, call->duration);
    end_column(text, start, strlen("DURATION"));
}

static void add_row(struct text *text, const struct call *call, const struct options *options)
{
    static const char indent[] = "                       ";
    /* The bar keeps a line of the model's from passing for a row of ours. */
    static const char further_lines[] =
        "                                                           | ";
    add_columns(text, call, options->color);
    size_t start = text->length, count = 0;
    bool is_whole = options->all || options->filter.calls;
    if (is_whole) {
        call_add_command(text, call, further_lines);
    } else {
        text_add_visible(text, call->command ?: CALL_WITHOUT_START);
        cut_to_width(text, start, COMMAND_WIDTH);
    }
    text_add_char(text, '\n');
    for (const struct call_event *event = call->events; event; event = event->next) {
        if (++count > MOST_EVENTS && !is_whole)
            continue;
        text_add(text, indent);
        call_add_event(text, &event->record);
        text_add_char(text, '\n');
    }
    if (count > MOST_EVENTS && !is_whole)
        text_format(text, "%sand %zu more\n", indent, count - MOST_EVENTS);
}

static void print_calls(const struct call *calls, const struct options *options)
{
    struct text text = {.arena = options->arena};
    uint64_t left = 0;
    for (const struct call *call = calls; call; call = call->hh.next)
        left += call->matches;
    if (!options->json)
        text_add(&text,
                 left    ? "TIME                 CALL      VERDICT     STATUS  DURATION  COMMAND\n"
                 : calls ? "No call passes the filters.\n"
                         : "No calls. A call is a command that an agent gives to a shell; "
                           "plain shimlog lists all records.\n");
    for (const struct call *call = calls; call; call = call->hh.next) {
        if (!call->matches || (options->has_last && left-- > options->last))
            continue;
        if (options->json)
            add_json(&text, call);
        else
            add_row(&text, call, options);
        print_text(&text);
    }
    print_text(&text);
}

static int run(const struct options *options)
{
    struct logs *logs = logs_open(options);
    struct call *calls = NULL;
    struct text opened = {.arena = options->arena};
    uint64_t lost = 0;
    bool has_match = false;
    for (const struct log_entry *entry; (entry = logs_next(logs));) {
        bool matches = filter_passes(&options->filter, entry);
        lost += entry->gap && matches ? entry->lost : 0;
        if (entry->gap)
            continue;
        has_match |= matches && entry->record.extra[EXTRA_CALL];
        calls_add(options->arena, &calls, &entry->record, matches);
        if (matches && options->filter.calls && !options->json) {
            if (!opened.length) {
                text_add_char(&opened, '\n');
                table_add_heading(&opened, options->color);
            }
            table_add_line(&opened, entry, options);
        }
    }
    print_calls(calls, options);
    print_text(&opened);
    if (lost)
        complain("%lu records are lost, so calls may be missing or incomplete", lost);
    return exit_status(options, logs_close(logs, NULL), has_match);
}

const struct subcommand calls_command = {
    .name = "calls",
    .options = "--json -n --last --all --color --fail-on-match",
    .has_filters = true,
    .run = run,
    .help =
        "Usage: shimlog calls [--log PATH]... [--json] [-n COUNT] [FILTER]...\n"
        "Shows each command that the model asked for, with its verdict, status and duration, and\n"
        "the refusals, destinations and checkpoints beneath it. A call is shown if any of its\n"
        "records passes the filters. With --call, all its records follow.\n"
        "\nExamples:\n"
        "  shimlog calls --since 1h\n"
        "  shimlog calls --call 3f9a\n"
        "\nOptions:\n"
        "  --json             one object a line\n"
        "  -n, --last COUNT   only the last COUNT calls\n"
        "  --all              cut nothing short\n"
        "  --fail-on-match    exit 3 if any call was shown\n"
        "  --color WHEN       auto, always or never\n",
};

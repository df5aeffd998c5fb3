/* shimlog files: one row for each file that was made, changed or removed. */
#include "tools/common/entry/json.h"
#include "tools/common/json_text.h"
#include "tools/shimlog/cli/process.h"
#include "tools/shimlog/input/logs.h"
#include "tools/shimlog/output/words.h"

static const char *author_of(const struct record *record)
{
    if (record->extra[EXTRA_CALL])
        return "call";
    return record->flags & RECORD_AGENT ? "agent" : "other";
}

static void add_json(struct text *text, const struct record *record)
{
    text_add(text, "{\"time\":\"");
    add_utc_time(text, record->time_ns);
    text_add(text, "\",\"session\":\"");
    add_id(text, record->session);
    text_add_char(text, '"');
    json_add_member(text, "call", record->extra[EXTRA_CALL]);
    json_add_member(text, "path", record->detail);
    json_add_member(text, "change", record->argv[0]);
    json_add_member(text, "by", author_of(record));
    text_add(text, "}\n");
}

static void add_row(struct text *text, const struct record *record)
{
    add_local_time(text, record->time_ns);
    text_add(text, "  ");
    size_t start = text->length;
    add_call_id(text, record->extra[EXTRA_CALL] ?: author_of(record));
    end_column(text, start, CALL_ID_WIDTH);
    add_file_change(text, record, NULL);
    text_add_char(text, '\n');
}

static int run(const struct options *options)
{
    struct logs *logs = logs_open(options);
    struct text text = {.arena = options->arena};
    uint64_t lost = 0;
    bool has_match = false;
    for (const struct log_entry *entry; (entry = logs_next(logs));) {
        if (!filter_passes(&options->filter, entry))
            continue;
        lost += entry->gap ? entry->lost : 0;
        if (entry->gap || entry->record.type != RECORD_FILE)
            continue;
        if (!has_match && !options->json)
            text_add(&text, "TIME                 CALL      CHANGE   PATH\n");
        has_match = true;
        if (options->json)
            add_json(&text, &entry->record);
        else
            add_row(&text, &entry->record);
        print_text(&text);
    }
    if (!has_match && !options->json)
        text_add(&text, "No files have changed.\n");
    print_text(&text);
    if (lost)
        complain("%lu records are lost, so changes may be missing", lost);
    return exit_status(options, logs_close(logs, NULL), has_match);
}

const struct subcommand files_command = {
    .name = "files",
    .options = "--json --fail-on-match",
    .has_filters = true,
    .run = run,
    .help = "Usage: shimlog files [--log PATH]... [--json] [FILTER]...\n"
            "Shows each file in a workspace that was made, changed or removed, with its call.\n"
            "In place of a call, \"agent\" means the agent's own tools, and \"other\" a change\n"
            "between calls by someone unseen. `shimgate diff` shows the content.\n"
            "\nExamples:\n"
            "  shimlog files --since 1h\n"
            "  shimlog files --call 3f9a\n"
            "\nOptions:\n"
            "  --json             one object a line\n"
            "  --fail-on-match    exit 3 if any change was shown\n",
};

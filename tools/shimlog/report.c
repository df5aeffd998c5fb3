/* shimlog report: one self-contained HTML page. page/report.js describes the data it is given. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/common/json_text.h"
#include "tools/shimlog/output/forest.h"
#include "tools/shimlog/output/hashing.h"
#include "tools/shimlog/output/names.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_html, "tools/shimlog/page/report.html");
EMBED(page_css, "tools/shimlog/page/report.css");
EMBED(page_js, "tools/shimlog/page/report.js");

#define DOCTYPE "<!DOCTYPE html>"

/* Strings repeat a lot, so rows hold their numbers. */
struct word {
    unsigned number;
    UT_hash_handle hh;
};

struct page {
    struct arena *arena;
    struct word *words;
    struct text out, value;
};

/* Writes out what `value` holds, as the number of a string, and empties it. */
static void add_value(struct page *page)
{
    const char *value = text_string(&page->value);
    struct word *word;
    HASH_FIND(hh, page->words, value, page->value.length, word);
    if (!word) {
        word = ARENA_NEW(page->arena, struct word, 1);
        word->number = HASH_COUNT(page->words);
        const char *key = arena_string(page->arena, value);
        HASH_ADD_KEYPTR(hh, page->words, key, page->value.length, word);
    }
    text_format(&page->out, ",%u", word->number);
    page->value.length = 0;
}

static void add_word(struct page *page, const char *string)
{
    text_add_visible(&page->value, string ? string : "");
    add_value(page);
}

static void add_row(struct page *page, const struct node *node)
{
    const struct record *record = &node->entry.record;
    text_format(&page->out, "[%u,%zu,%lu,%u", node->kind, node->depth - 1,
                (unsigned long)record->time_ns / 1000000, record->pid);
    if (node->kind == NODE_SESSION) {
        add_id(&page->value, record->session);
        add_value(page);
    } else if (node->kind != NODE_UNRECORDED) {
        add_command(&page->value, record);
        add_value(page);
        add_remarks(&page->value, record);
        add_value(page);
        const char *words[] = {outcome_name(record), reason_name(record->reason),
                               record->rule,         record->path,
                               record->cwd,          record->via};
        for (size_t i = 0; i < COUNT_OF(words); i++)
            add_word(page, words[i]);
        text_format(&page->out, ",%u,%lu,%d", record->uid, (unsigned long)record->seq,
                    node->matches);
    }
    text_add(&page->out, "],\n");
}

/* Inside a script element, only "<" can end the data early. */
static void print_words(struct page *page)
{
    for (const struct word *word = page->words; word; word = word->hh.next) {
        json_add_string(&page->value, word->hh.key);
        for (const char *at = page->value.bytes; *at;) {
            size_t plain = strcspn(at, "<");
            text_add_bytes(&page->out, at, plain);
            text_add(&page->out, at[plain] ? "\\u003c" : "");
            at += plain + (at[plain] != '\0');
        }
        text_add(&page->out, ",\n");
        page->value.length = 0;
        print_text(&page->out);
    }
}

/* Each list ends in a null, which spares it a case for the last comma. */
static void print_data(struct page *page, const struct forest *forest)
{
    text_add(&page->out, "{\"rows\":[\n");
    for (const struct node *node = &forest->root; (node = forest_next(node));) {
        add_row(page, node);
        print_text(&page->out);
    }
    text_add(&page->out, "null],\"gaps\":[\n");
    for (size_t i = 0; i < forest->gap_count; i++) {
        const struct log_entry *gap = &forest->gaps[i];
        text_format(&page->out, "[%lu,%lu,\"%s\"],\n", (unsigned long)gap->record.time_ns / 1000000,
                    (unsigned long)gap->lost, gap_cause_name(gap->gap));
    }
    text_add(&page->out, "null],\"words\":[\n");
    print_words(page);
    text_add(&page->out, "null]}");
}

/* Adds the template up to a mark, and returns what follows the mark. */
static const char *add_until(struct page *page, const char *template, const char *mark)
{
    const char *found = strstr(template, mark);
    text_add_bytes(&page->out, template, (size_t)(found - template));
    return found + strlen(mark);
}

/* A slip of the hand must not replace a ring, or any other file, with a report. */
static void redirect_output(const char *path)
{
    char start[sizeof DOCTYPE] = "";
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && pread(fd, start, sizeof start - 1, 0) > 0 && !equal(start, DOCTYPE) &&
        !ends_with(path, ".html"))
        die("will not overwrite %s, which is not an HTML page", path);
    if (fd < 0 || (ftruncate(fd, 0) && errno != EINVAL) || dup2(fd, STDOUT_FILENO) < 0)
        die("cannot write %s: %s", path, strerror(errno));
    close(fd);
}

static int run(const struct options *options)
{
    if (!options->output && isatty(STDOUT_FILENO))
        die("name a file for the page, as in 'shimlog report -o report.html'");
    struct forest forest = {0};
    int status = forest_grow(&forest, options);
    if (options->output && !equal(options->output, "-"))
        redirect_output(options->output);
    struct arena *arena = options->arena;
    struct page page = {.arena = arena, .out.arena = arena, .value.arena = arena};
    const char *rest = add_until(&page, page_html, "/* report.css */");
    text_add(&page.out, page_css);
    rest = add_until(&page, rest, "/* data */");
    print_data(&page, &forest);
    rest = add_until(&page, rest, "/* report.js */");
    text_format(&page.out, "%s%s", page_js, rest);
    print_text(&page.out);
    HASH_CLEAR(hh, page.words);
    return status;
}

const struct subcommand report_command = {
    .name = "report",
    .options = "-o --output",
    .operand = "--output",
    .has_filters = true,
    .run = run,
    .help =
        "Usage: shimlog report [--log PATH]... [-o FILE] [FILTER]...\n"
        "Writes one self-contained HTML page: a timeline, the refusals with their reasons, and\n"
        "a searchable process tree.\n"
        "\nExamples:\n"
        "  shimlog report -o report.html\n"
        "  shimlog report --log ~/shimgate-archive --since 7d > week.html\n"
        "\nOptions:\n"
        "  -o, --output FILE  where to write it (default: standard output)\n",
};

#include "tools/shimlog/input/logs.h"

#include <errno.h>

#include "shim/ring/file.h"
#include "tools/shimlog/cli/process.h"
#include "tools/shimlog/input/archive_reader.h"

struct source {
    const char *path;
    struct ring_reader *ring;
    struct archive_reader *archive;
    struct log_entry head;
    struct ring_position given; /* just after the last entry that came from here */
    bool has_head, is_idle;
    uint64_t damaged;
};

struct logs {
    struct source *sources;
    size_t count;
    struct log_entry entry;
    struct text damage;
};

static void open_source(struct logs *logs, struct source *source, const struct options *options)
{
    int error = ring_reader_open(&source->ring, source->path, options->follow);
    if (error == -EISDIR || (error == -EMEDIUMTYPE && archive_reader_recognizes(source->path)))
        source->archive = archive_reader_open(&logs->damage, source->path, options);
    else if (error == -ENOENT && options->log_is_default)
        complain("nothing has been logged yet: there is no ring at %s", source->path);
    else if (error)
        die("cannot read %s: %s", source->path,
            error == -EMEDIUMTYPE ? "it is not a ring or an archive" : ring_error_text(-error));
}

struct logs *logs_open(const struct options *options)
{
    struct logs *logs = ARENA_NEW(options->arena, struct logs, 1);
    logs->sources = ARENA_NEW(options->arena, struct source, options->log_count);
    logs->count = options->log_count;
    logs->damage.arena = options->arena;
    for (size_t i = 0; i < logs->count; i++) {
        logs->sources[i].path = options->logs[i];
        open_source(logs, &logs->sources[i], options);
    }
    return logs;
}

struct ring_reader *logs_open_ring(const struct options *options, const char *path)
{
    struct ring_reader *reader;
    int error = ring_reader_open(&reader, path, options->follow);
    if (error)
        die("cannot read %s: %s", path, ring_error_text(-error));
    return reader;
}

static void load_head(struct source *source)
{
    source->has_head = source->ring
                           ? ring_reader_next(source->ring, &source->head)
                           : source->archive && archive_reader_next(source->archive, &source->head);
    source->is_idle = !source->has_head;
    if (source->has_head && source->ring && source->head.gap == GAP_DAMAGED)
        source->damaged += source->head.lost;
}

/* Of entries with one number, a record is better than a gap. */
static int rank(const struct log_entry *entry)
{
    return entry->gap == GAP_REPLACED ? 0 : entry->gap ? 2 : 1;
}

static bool comes_before(const struct log_entry *a, const struct log_entry *b)
{
    if (a->ring != b->ring)
        return a->record.time_ns < b->record.time_ns;
    return a->record.seq != b->record.seq ? a->record.seq < b->record.seq : rank(a) < rank(b);
}

/* Takes from a source's head whatever was already given. */
static void drop_covered(struct source *source, struct ring_position given)
{
    struct log_entry *head = &source->head;
    if (!source->has_head || head->ring != given.ring || head->record.seq > given.next_seq)
        return;
    if (log_entry_next_seq(head) <= given.next_seq) {
        source->has_head = false;
    } else if (head->gap) {
        head->lost -= given.next_seq - head->record.seq;
        head->record.seq = given.next_seq;
    }
}

/* A followed archive lags behind its ring, so it may have much to pass over. */
static void load_new_head(const struct logs *logs, struct source *source)
{
    while (!source->has_head && !source->is_idle) {
        load_head(source);
        for (size_t i = 0; i < logs->count; i++)
            if (&logs->sources[i] != source)
                drop_covered(source, logs->sources[i].given);
    }
}

/* A gap ends where another source's knowledge of the same ring begins or changes. */
static void shorten_gap(struct log_entry *gap, const struct source *other)
{
    const struct log_entry *head = &other->head;
    if (!other->has_head || head->ring != gap->ring)
        return;
    uint64_t end = head->gap ? log_entry_next_seq(head) : head->record.seq;
    if (end > gap->record.seq && end < log_entry_next_seq(gap)) {
        gap->lost = end - gap->record.seq;
        gap->record.time_ns = head->record.time_ns;
    }
}

const struct log_entry *logs_next(struct logs *logs)
{
    struct source *first = NULL, *end = logs->sources + logs->count;
    for (struct source *source = logs->sources; source < end; source++) {
        load_new_head(logs, source);
        if (source->has_head && (!first || comes_before(&source->head, &first->head)))
            first = source;
    }
    if (!first) {
        for (struct source *source = logs->sources; source < end; source++)
            source->is_idle = false;
        return NULL;
    }
    logs->entry = first->head;
    for (struct source *source = logs->sources; source < end && logs->entry.gap; source++)
        shorten_gap(&logs->entry, source);
    first->given = log_entry_position(&logs->entry);
    for (struct source *source = logs->sources; source < end; source++)
        drop_covered(source, first->given);
    return &logs->entry;
}

int logs_close(struct logs *logs, const char **damage)
{
    for (struct source *source = logs->sources; source < logs->sources + logs->count; source++) {
        if (source->ring && ring_reader_used_spare(source->ring))
            note_damage(&logs->damage, "%s: the header is damaged; its spare copy was used",
                        source->path);
        if (source->damaged)
            note_damage(&logs->damage, "%s: damaged records: %lu; all intact ones were read",
                        source->path, source->damaged);
        ring_reader_close(source->ring);
        if (source->archive)
            archive_reader_close(source->archive);
    }
    if (damage)
        *damage = text_string(&logs->damage);
    return logs->damage.length ? EXIT_DAMAGE : 0;
}

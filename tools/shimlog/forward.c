/* shimlog forward: sends the ring's new records to a syslog collector. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "shim/ring/path.h"
#include "tools/shimlog/cli/process.h"
#include "tools/shimlog/input/logs.h"
#include "tools/shimlog/syslog/collector.h"
#include "tools/shimlog/syslog/message.h"

enum {
    /* A datagram batch must fit the collector's socket buffer. */
    STREAM_BATCH_BYTES = 256 << 10,
    DATAGRAM_BATCH_BYTES = 32 << 10,
    POLL_MILLISECONDS = 500,
    FIRST_RETRY_MILLISECONDS = 100,
    LONGEST_RETRY_MILLISECONDS = 5000,
};

/* How far a ring has been forwarded, kept in a small file. */
struct bookmark {
    const char *path;
    int fd;
    struct ring_position position;
};

#define HEADING "shimlog-forward 1"

/* The line always has one length and lies within one sector, so it is replaced whole. */
static void bookmark_save(const struct bookmark *bookmark)
{
    const struct ring_position *position = &bookmark->position;
    char line[128];
    int length =
        snprintf(line, sizeof line, HEADING " %016" PRIx64 " %020" PRIu64 " %020" PRId64 "\n",
                 position->ring, position->next_seq, position->time_ns);
    if (pwrite(bookmark->fd, line, (size_t)length, 0) != length || fdatasync(bookmark->fd))
        die("cannot write %s: %s", bookmark->path, strerror(errno));
}

static bool bookmark_parse(const char *at, struct ring_position *position)
{
    uint64_t numbers[3];
    if (!starts_with(at, HEADING))
        return false;
    at += strlen(HEADING);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (*at++ != ' ' || !read_number(&at, i ? 10 : 16, &numbers[i]))
            return false;
    *position = (struct ring_position){numbers[0], numbers[1], (int64_t)numbers[2]};
    return equal(at, "\n") && (position->next_seq || !position->ring);
}

/* Locks the file for as long as the process lives. */
static void bookmark_open(struct bookmark *bookmark, struct arena *arena, const char *path)
{
    make_folders_above(arena, path);
    *bookmark =
        (struct bookmark){.path = path, .fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
    char line[128] = "";
    if (bookmark->fd < 0 || flock(bookmark->fd, LOCK_EX | LOCK_NB) ||
        pread(bookmark->fd, line, sizeof line - 1, 0) < 0)
        die("cannot use %s: %s", path,
            errno == EWOULDBLOCK ? "another shimlog forward has it" : strerror(errno));
    if (lseek(bookmark->fd, 0, SEEK_END) > 0 && !bookmark_parse(line, &bookmark->position))
        die("%s is not a bookmark that this shimlog can read; name another with --state", path);
    /* A full disk must show now, not after records were sent. */
    bookmark_save(bookmark);
}

struct forwarder {
    const struct options *options;
    struct ring_reader *reader;
    struct collector collector;
    struct message_maker maker;
    struct bookmark bookmark;
    unsigned long messages;
};

/* Each collector has its own bookmark, whatever the spelling of its address or its transport. */
static const char *default_state(const struct options *options, const struct collector *collector)
{
    char *name = arena_format(options->arena, "%s-%s", collector->host, collector->port);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return arena_format(options->arena, "%s.forward-%s", options->logs[0], name);
}

/* Returns how many entries went into the batch. */
static unsigned long fill_batch(struct forwarder *forwarder)
{
    struct collector *collector = &forwarder->collector;
    size_t most = collector->transport == TRANSPORT_TCP ? STREAM_BATCH_BYTES : DATAGRAM_BATCH_BYTES;
    unsigned long count = 0;
    struct log_entry entry;
    for (; collector->batch.length < most && ring_reader_next(forwarder->reader, &entry); count++) {
        collector_add(collector, message_make(&forwarder->maker, &entry));
        forwarder->bookmark.position = log_entry_position(&entry);
    }
    return count;
}

/* False if it was stopped first. */
static bool deliver(struct forwarder *forwarder)
{
    const struct options *options = forwarder->options;
    int delay = FIRST_RETRY_MILLISECONDS;
    for (const char *problem; (problem = collector_deliver(&forwarder->collector));) {
        if (!options->follow)
            die("cannot send to %s: %s; run this again to go on where it stopped", options->to,
                problem);
        if (delay == FIRST_RETRY_MILLISECONDS)
            complain("cannot send to %s: %s; will keep trying", options->to, problem);
        if (!wait_for_more(delay))
            return false;
        delay = delay * 2 < LONGEST_RETRY_MILLISECONDS ? delay * 2 : LONGEST_RETRY_MILLISECONDS;
    }
    if (delay != FIRST_RETRY_MILLISECONDS)
        complain("sending to %s again", options->to);
    bookmark_save(&forwarder->bookmark);
    return true;
}

static int run(const struct options *options)
{
    if (!options->to)
        die("name the collector, as in 'shimlog forward tcp://logs.example.com:514'");
    struct forwarder forwarder = {.options = options};
    collector_parse(&forwarder.collector, options->arena, options->to);
    message_maker_start(&forwarder.maker, options->arena,
                        options->sd_id ? options->sd_id : DEFAULT_SD_ID);
    forwarder.reader = logs_open_ring(options);
    bookmark_open(&forwarder.bookmark, options->arena,
                  options->state ? options->state : default_state(options, &forwarder.collector));
    ring_reader_resume(forwarder.reader, forwarder.bookmark.position);
    catch_stop_signals();
    do {
        unsigned long count;
        while (!stop_requested() && (count = fill_batch(&forwarder)) && deliver(&forwarder))
            forwarder.messages += count;
    } while (options->follow && wait_for_more(POLL_MILLISECONDS));
    ring_reader_close(forwarder.reader);
    printf("forwarded %lu\n", forwarder.messages);
    return 0;
}

const struct subcommand forward_command = {
    .name = "forward",
    .options = "-f --follow --state --sd-id --to",
    .operand = "--to",
    .run = run,
    .help = "Usage: shimlog forward COLLECTOR [--log RING] [--follow] [--state FILE] [--sd-id ID]\n"
            "Sends the ring's new records as RFC 5424 syslog with structured fields. COLLECTOR is\n"
            "tcp://HOST:PORT, udp://HOST:PORT or unix:PATH. Only TCP notices every outage.\n"
            "\nExamples:\n"
            "  shimlog forward tcp://logs.example.com:514 --follow\n"
            "  shimlog forward udp://[::1]:514\n"
            "\nOptions:\n"
            "  -f, --follow       keep going, and wait out outages\n"
            "  --state FILE       where to note what was sent (default: beside the ring)\n"
            "  --sd-id ID         the structured data's id (default " DEFAULT_SD_ID ")\n",
};

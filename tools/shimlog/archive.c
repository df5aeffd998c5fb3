/* shimlog archive: drains the ring into hash-chained JSON Lines. */
#include <stdio.h>

#include "tools/shimlog/chain/appender.h"
#include "tools/shimlog/cli/process.h"
#include "tools/shimlog/input/logs.h"

enum {
    POLL_MILLISECONDS = 100
};

static int run(const struct options *options)
{
    if (!options->to)
        die("name the archive's folder, as in 'shimlog archive ~/shimgate-archive'");
    struct ring_reader *reader = logs_open_ring(options);
    struct appender appender;
    appender_open(&appender, options->arena, options->to, options->rotate_bytes,
                  ring_reader_id(reader));
    ring_reader_resume(reader, appender.position);
    catch_stop_signals();
    unsigned long records = 0, lost = 0;
    do {
        for (struct log_entry entry; !stop_requested() && ring_reader_next(reader, &entry);) {
            appender_add(&appender, &entry);
            records += !entry.gap;
            lost += entry.lost;
        }
        appender_sync(&appender);
    } while (options->follow && wait_for_more(POLL_MILLISECONDS));
    ring_reader_close(reader);
    printf(options->json ? "{\"archived\":%lu,\"lost\":%lu,\"head\":\"%s\"}\n"
                         : "archived %lu, lost %lu\nhead %s\n",
           records, lost, appender.head.hash);
    return 0;
}

const struct subcommand archive_command = {
    .name = "archive",
    .options = "-f --follow --rotate --json --to",
    .operand = "--to",
    .run = run,
    .help = "Usage: shimlog archive FOLDER [--log RING] [--follow] [--rotate SIZE] [--json]\n"
            "Appends the ring's new records to hash-chained JSON Lines in FOLDER, and prints the\n"
            "head hash. Keep that hash where the agent cannot write.\n"
            "\nExamples:\n"
            "  shimlog archive ~/shimgate-archive\n"
            "  shimlog archive /var/log/shimgate --follow --rotate 256M\n"
            "  shimlog --log ~/shimgate-archive --denied\n"
            "\nOptions:\n"
            "  -f, --follow       keep going until interrupted\n"
            "  --rotate SIZE      start a new file once this size is reached (default 64M)\n"
            "  --json             print the result as JSON\n",
};

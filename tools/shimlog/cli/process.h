/* How shimlog ends, complains and waits. */
#pragma once

#include <stdlib.h>

#include "tools/common/tool.h"

enum {
    EXIT_DAMAGE = 1,  /* the log is damaged or altered */
    EXIT_TROUBLE = 2, /* bad usage, or something could not be read, written or sent */
    EXIT_MATCHED = 3, /* with --fail-on-match */
};

#define complain(...) cli_fail(0, __VA_ARGS__)
#define die(...) exit(cli_fail(EXIT_TROUBLE, __VA_ARGS__))

/* Complains, and adds the line to `notes`. */
void note_damage(struct text *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes the text to standard output and empties it. */
void print_text(struct text *text);

/* Dies if any output was lost. */
void flush_output(void);

/* From now on SIGINT, SIGTERM and SIGHUP only ask for a stop. */
void catch_stop_signals(void);
bool stop_requested(void);

/* Sleeps, unless a stop is requested. Returns whether to go on. */
bool wait_for_more(int milliseconds);

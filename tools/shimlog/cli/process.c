#include "tools/shimlog/cli/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static volatile sig_atomic_t stopping;

void note_damage(struct text *notes, const char *format, ...)
{
    struct text note = {.arena = notes->arena};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&note, format, arguments);
    va_end(arguments);
    complain("%s", note.bytes);
    text_format(notes, "%s\n", visible_text(notes->arena, note.bytes));
}

void print_text(struct text *text)
{
    if (text->length && fwrite(text->bytes, text->length, 1, stdout) != 1)
        die("cannot write the output: %s", strerror(errno));
    text->length = 0;
}

void flush_output(void)
{
    if (fflush(stdout) || ferror(stdout))
        die("cannot write the output: %s", strerror(errno));
}

static void note_stop(int number)
{
    stopping = number;
}

void catch_stop_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* A second signal ends the process; one that nohup ignores stays ignored. */
        struct sigaction before,
            action = {.sa_handler = note_stop, .sa_flags = SA_RESTART | SA_RESETHAND};
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

bool stop_requested(void)
{
    return stopping;
}

bool wait_for_more(int milliseconds)
{
    if (!stopping)
        poll(NULL, 0, milliseconds);
    return !stopping;
}

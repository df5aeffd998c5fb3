/* Reads a command line with getopt_long, by a table of flags. */
#pragma once

#include "policy/base/vector.h"

/* One of `value` and `given` is set. A list of these ends with an empty one. */
struct flag {
    const char *name; /* with its dashes */
    const char **value;
    bool *given;
    struct vector *values; /* with `value`, for a flag that may be repeated */
};

/* A process has one reader, since getopt_long keeps its place in a global. */
struct flag_reader {
    const struct flag *flags;
    int argc;
    char **argv;
    struct option *names;
    const char *letters;
    bool ended;              /* all further words are operands */
    char *word;              /* the word last read */
    const struct flag *flag; /* the flag that it named */
};

enum flag_result {
    FLAG_END,
    FLAG_STORED,
    FLAG_OPERAND,
    FLAG_SEPARATOR, /* -- */
    FLAG_HELP,      /* -h or --help */
    FLAG_UNKNOWN,
    FLAG_LACKS_VALUE,
    FLAG_TAKES_NO_VALUE,
};

struct flag_reader flags_start(struct arena *arena, const struct flag *flags, int argc,
                               char **argv);
enum flag_result flags_next(struct flag_reader *reader);

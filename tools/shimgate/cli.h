/* What the subcommands share: their entry points, flags and errors. */
#pragma once

#include "tools/common/flags.h"
#include "tools/common/tool.h"

enum {
    EXIT_USAGE = 2,
    EXIT_RUN_ERROR = 125
};

/* Each gets the words from its own name on, and returns the exit status. */
int check_main(struct arena *arena, int argc, char **argv);
int preset_main(struct arena *arena, int argc, char **argv);
int inventory_main(struct arena *arena, int argc, char **argv);
int lint_main(struct arena *arena, int argc, char **argv);
int init_main(struct arena *arena, int argc, char **argv);
int import_main(struct arena *arena, int argc, char **argv);
int learn_main(struct arena *arena, int argc, char **argv);
int approve_main(struct arena *arena, int argc, char **argv);
int allow_main(struct arena *arena, int argc, char **argv);
int trust_main(struct arena *arena, int argc, char **argv);
int doctor_main(struct arena *arena, int argc, char **argv);
int undo_main(struct arena *arena, int argc, char **argv);
int diff_main(struct arena *arena, int argc, char **argv);
int run_main(struct arena *arena, int argc, char **argv);

struct usage {
    const char *help;
    int error_status;
    bool command_follows; /* flags end at the first operand */
};

/* Returns the operands, NULL-terminated. Exits after --help, or on a mistake. */
char **cli_parse(const struct usage *usage, const struct flag *flags, int argc, char **argv);

/* Reads a whole file, or standard input for "-", and adds a NUL. NULL after saying why not. */
const char *cli_read(struct arena *arena, const char *operand, size_t limit, size_t *size);

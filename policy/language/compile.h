/* Turns policy text into an image. */
#pragma once

#include "policy/image/policy.h"

enum {
    POLICY_SIZE_LIMIT = 16 << 20
};

struct policy_source {
    const char *name; /* for messages, and what relative includes start from */
    const char *text; /* NULL: read the file `name` */
    size_t length;
    unsigned lines_before; /* where `text` is a part of the file */
};

/* Text that is read after the policy, and adds to it. It cannot name the workspace or the log, or
 * lock the policy. It may disable an id that no rule has, since it serves more than one policy. */
struct policy_layer {
    struct policy_source source;
    /* If set, this sees each file before any line of it is read, and can stop the compiler. The
     * text is NULL for anything but a readable, regular file. */
    bool (*admits)(void *context, const struct policy_source *file);
    void *context;
    const char *subfolder; /* where its relative paths start, as "/apps/web"; NULL for the top */
};

struct compile_options {
    const char *home, *workspace; /* what rules' paths are resolved against; may be NULL */
    bool workspace_is_named;      /* so the policy's own `workspace` does not count */
    const char *subfolder; /* as a layer's: the policy's own relative paths start there as well */
    bool only_lock;        /* pass over every line but `locked` and `include` */
    bool no_files;         /* refuse to include files, for text that is not the user's */
    const struct policy_layer *layers;
    size_t layer_count;
};

struct policy_example {
    uint32_t statement; /* its number in the image */
    const char *origin, *text;
    bool must_match;
};

/* Something valid that is unlikely to be meant. Lint reports it, and a session warns of it. */
struct policy_note {
    const char *file;
    unsigned line;
    const char *kind, *problem, *fix;
};

/* Everything here lives in the arena. */
struct compiled_policy {
    const char *error; /* "file:line: cause", or NULL */
    struct policy policy;
    const char *workspace, *log_file; /* absolute, or NULL */
    const char *log_masks;            /* regexes, each after a newline; or NULL */
    const char **files;               /* every file that was read, resolved */
    size_t file_count;
    struct policy_source piped; /* the policy, if it came by a pipe and so cannot be read again */
    struct policy_example *examples;
    size_t example_count;
    struct policy_note *notes;
    size_t note_count;
};

struct compiled_policy policy_compile(struct arena *arena, const struct image *presets,
                                      const struct policy_source *source,
                                      const struct compile_options *options);

struct policy_addition {
    struct policy_source source;
    bool is_withdrawn; /* it has no effect, but keeps its slots */
};

/* `policy`, which must outlive the result, with more rules. The slots of `policy` keep their
 * meaning, and so do those of the additions for as long as more are only appended. */
struct compiled_policy policy_extend(struct arena *arena, const struct policy *policy,
                                     const struct policy_addition *additions, size_t count,
                                     const struct compile_options *options);

/* Compiles the presets, named "@name", into one image: `policy.presets`. */
struct compiled_policy policy_compile_presets(struct arena *arena,
                                              const struct policy_source *sources, size_t count);

/* Reads "30", "90s", "5m" or "2h" as seconds, and "4096", "512K", "64M" or "2G" as KiB. */
bool parse_seconds(const char *text, uint32_t *seconds);
bool parse_kibibytes(const char *text, uint32_t *kibibytes);

/* Running git in a store, with none of the user's settings or variables. One runs at a time.
 * libgit2 would bring TLS and SSH libraries into every start of shimgate, and into the tarballs. */
#pragma once

#include "tools/checkpoint/store.h"

/* The store's whole configuration. Each import makes one pack, quickly, and nothing else. */
#define GIT_SETTINGS                                                                               \
    "[core]\n\trepositoryformatversion = 0\n\tbare = true\n\tcompression = 1\n"                    \
    "\tprotectNTFS = false\n"                                                                      \
    "[fastimport]\n\tunpackLimit = 0\n"                                                            \
    "[pack]\n\tthreads = 1\n\twriteReverseIndex = false\n"                                         \
    "[repack]\n\twriteBitmaps = false\n"                                                           \
    "[gc]\n\tauto = 0\n"

#define GIT_WORDS(...) ((char *const *)(const char *[]){"git", __VA_ARGS__, NULL})

enum {
    OBJECT_NAME_LENGTH = 40
};

/* The git in a trusted directory that commands cannot write, or NULL. */
const char *git_program(const struct judge *judge);

/* Then write to `store->git.in` and read `store->git.out`. */
bool git_start(struct store *store, char *const *argv);

/* Ends the input and waits. Returns the rest of the output, or NULL if anything has failed. */
char *git_finish(struct store *store, size_t *size);

/* Both of those, for a git that reads nothing. */
char *git_output(struct store *store, char *const *argv, size_t *size);

/* Whether a git that only reads succeeds among another repository's objects. */
bool git_holds(struct store *store, const char *objects, char *const *argv);

/* The content of a blob, by a git that stays for the next. NULL if that fails. */
char *git_blob(struct store *store, const char *object, size_t *size);

void git_abandon(struct store *store);

/* Runs code in a confined child, in a scratch folder that is the test's working directory. */
#pragma once

#include <criterion/criterion.h>

#include "shim/confine/confine.h"

#define CONFINE_SUITE(name) TestSuite(name, .init = scene_start, .fini = scene_end, .timeout = 60)

/* Repeats a block in a fresh folder as the current user and, for root, as an ordinary one. */
#define FOR_EACH_USER(round) for (int(round) = 0; scene_round(round); (round)++)

/* The harness's own exit statuses. */
enum {
    CONFINING_FAILED = 200,
    SETUP_FAILED
};

void scene_start(void);
void scene_end(void);
bool scene_round(int round);
bool scene_is_root(void);
void require_landlock(unsigned abi);

/* The absolute form of a path in the scratch folder. */
const char *scene_path(const char *name);

/* Return the exit status, or 128 plus a signal. A NULL layer is the unconfined control. */
int run_in_child(const struct confinement *layer, int (*work)(const void *), const void *argument);
int run_shell(const struct confinement *layer, const char *script);

/* For use in such a child. */
void apply_or_exit(const struct confinement *layer);
int exec_shell(const void *script);

#define EXPECT_WORKS(layer, script) cr_expect_eq(run_shell(layer, script), 0, "failed: %s", script)

/* `effect` must be false after the confined script, and true after the unconfined one. */
void expect_refused(const struct confinement *layer, const char *script, const char *effect);

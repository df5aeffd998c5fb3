/* Has the kernel restrict the calling thread and all it starts. Safe after vfork. */
#ifndef SHIM_CONFINE_CONFINE_H
#define SHIM_CONFINE_CONFINE_H

#include <stdint.h>

#include "policy/base/arena.h"

enum confine_network {
    NETWORK_OPEN,
    NETWORK_LOOPBACK, /* a new network with only a loopback device; NONE if none can be made */
    NETWORK_NONE,
};

/* One layer. What it leaves unrestricted, an earlier layer may already restrict. */
struct confinement {
    bool privileges; /* set no_new_privs, drop capabilities, and forbid typing into a terminal */
    uint64_t kept_capabilities;
    bool writes;
    /* Absolute files or folders. Beside these, only harmless devices and the files open for
     * writing as descriptors 1 and 2 are writable. See writable.h for missing ones and links. */
    const char **writable;
    size_t writable_count;
    const char *temp;    /* the one of them that is made again, in private, if it has gone */
    const char **hidden; /* absolute; no file at or beneath them can be read: see hidden.h */
    size_t hidden_count;
    enum confine_network network;
    uint64_t cpu_seconds, memory_bytes, processes; /* 0 for no limit */
    unsigned landlock_ceiling; /* use no ABI above this less one; 0 for no ceiling */
};

/* Uses what the kernel has. Returns NULL, or the cause if something it has failed.
 * Restricting writes, reads or the network sets no_new_privs even without `privileges`.
 * Each call adds a layer, and each NETWORK_LOOPBACK a network: pass only what tightens. */
const char *confine_apply(struct arena *scratch, const struct confinement *confinement);

enum confine_gap {
    GAP_FILES = 1,  /* there is no Landlock */
    GAP_NETWORK = 2 /* there is no seccomp */
};

/* What confine_apply leaves out of a confinement on this kernel, as bits of enum confine_gap. */
unsigned confine_gaps(const struct confinement *confinement);
const char *confine_gaps_text(unsigned gaps); /* NULL for none */

/* What this kernel offers. */
unsigned confine_landlock_abi(void);
unsigned confine_usable_abi(unsigned landlock_ceiling);
bool confine_has_seccomp(void);

#endif

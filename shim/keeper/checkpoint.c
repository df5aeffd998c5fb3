#include "shim/keeper/checkpoint.h"

#include <string.h>
#include <unistd.h>

#include "policy/base/text.h"
#include "shim/guard/report.h"
#include "shim/keeper/client.h"
#include "shim/process/process.h"
#include "shim/ring/known.h"
#include "shim/ring/mask.h"

enum {
    TICKS_IN_SECOND = 100,
    SCRATCH_SECONDS = 60, /* so that a shell which lives long beneath a program still has work */
    LONGEST_SHOWN = 400
};

/* Since when the calling script or build has run. 0 for the model's own commands. */
static int64_t scratch_after(struct arena *arena, const struct guard *guard)
{
    if (!(guard->process.lineage.flags & LINEAGE_BENEATH_PROGRAM) ||
        guard->process.lineage.role != ROLE_COMMAND || !proc_is_ours(arena))
        return 0;
    struct process caller = process_find(arena, guard->process.stamp.pid);
    int64_t age =
        clock_in_ns(CLOCK_BOOTTIME) - (int64_t)(caller.start + 1) * (SECOND_NS / TICKS_IN_SECOND);
    if (!caller.pid)
        return 0;
    return clock_in_ns(CLOCK_REALTIME) -
           (age < SCRATCH_SECONDS * SECOND_NS ? age : SCRATCH_SECONDS * SECOND_NS);
}

/* Adds the paths at which there is something to lose. */
static void add_paths(struct text *parcel, const struct guard *guard,
                      const struct decision *decision, struct keeper_request *request)
{
    bool knows_scratch = false;
    for (size_t i = 0; i < decision->discard_count; i++) {
        const char *path = decision->discards[i];
        struct statx status = {0};
        long result = SYS(statx, AT_FDCWD, path_join(parcel->arena, guard->session.workspace, path),
                          AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_BTIME, &status);
        if (result == -ENOENT || result == -ENOTDIR)
            continue;
        if (!knows_scratch)
            request->scratch_after_ns = scratch_after(parcel->arena, guard);
        knows_scratch = true;
        if (S_ISDIR(status.stx_mode) || !is_scratch(&status, request->scratch_after_ns))
            text_add_bytes(parcel, path, strlen(path) + 1);
    }
}

static void add_command(struct text *parcel, char *const *argv)
{
    char *words = arena_alloc(parcel->arena, LONGEST_SHOWN);
    struct packer packer = {words, words + LONGEST_SHOWN};
    pack_masked_argv(&packer, argv);
    text_add_bytes(parcel, "", 1);
    text_add_bytes(parcel, words, (size_t)(packer.next - words));
    if (packer.truncated)
        text_add_bytes(parcel, "...", sizeof "...");
}

const char *keeper_checkpoint(struct arena *arena, const struct guard *guard,
                              const struct attempt *attempt, const struct decision *decision,
                              char *const *shown)
{
    struct keeper_request *request = ARENA_NEW(arena, struct keeper_request, 1);
    struct text parcel = {.arena = arena};
    add_paths(&parcel, guard, decision, request);
    if (!parcel.length)
        return NULL;
    struct record masked = {.secrets = guard->session.secrets, .argv = shown};
    if (masked.secrets)
        hide_known_secrets(arena, &masked);
    add_command(&parcel, masked.argv);
    request->service = KEEPER_CHECKPOINT;
    request->parcel = parcel.bytes;
    request->parcel_size = parcel.length;
    struct keeper_reply reply = keeper_call(arena, guard, request, -1, NULL);
    if (!reply.error && !*reply.text)
        return NULL;
    struct record record = guard_record_of(arena, guard, attempt, decision);
    record.type = RECORD_CHECKPOINT;
    record.verdict = VERDICT_ALLOW;
    record.reason = reply.error ? REASON_CHECKPOINT : REASON_ALLOWED;
    record.rule = NULL;
    record.detail =
        reply.reason == REASON_KEEPER
            ? arena_format(arena, "the keeper cannot be reached: %s", reply.text)
            : arena_string(arena, *reply.text ? reply.text : sys_error_text(reply.error));
    guard_append(arena, guard, &record);
    if (!reply.error)
        return NULL;
    bool is_unreached = reply.reason == REASON_KEEPER;
    bool has_died = is_unreached && equal(reply.text, KEEPER_HAS_ENDED);
    if (has_died || policy_setting(&guard->policy, SETTING_REQUIRE_CHECKPOINT))
        return record.detail;
    /* A session that has no keeper said so as it began. */
    if (is_unreached && guard->session.keeper)
        guard_tell(arena, STDERR_FILENO,
                   arena_format(arena,
                                "shimgate: note: what this discards cannot be undone, since %s.",
                                record.detail));
    return NULL;
}

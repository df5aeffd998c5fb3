/* Getting a guard: by starting a session, or from the variables of the one that is running. */
#include <string.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/confine/landlock.h"
#include "shim/guard/guard.h"
#include "shim/ring/writer.h"
#include "shim/session/snapshot.h"

unsigned guard_landlock_abi(const struct policy *policy)
{
    return confine_usable_abi(policy_setting(policy, SETTING_LANDLOCK_CEILING));
}

static const char *find_unmet(struct arena *arena, const struct session_start *start)
{
    const struct policy *policy = &start->compiled.policy;
    const struct session *session = &start->session;
    unsigned wanted = policy_setting(policy, SETTING_REQUIRE_LANDLOCK);
    if (wanted && guard_landlock_abi(policy) < wanted)
        return arena_format(arena, "the policy requires Landlock ABI %u, and %u is available",
                            wanted, guard_landlock_abi(policy));
    if (policy_setting(policy, SETTING_REQUIRE_SECCOMP) && !confine_has_seccomp())
        return "the policy requires seccomp, which is not available";
    if (policy_setting(policy, SETTING_REQUIRE_SUPERVISOR) &&
        !(session->flags & SESSION_SUPERVISED))
        return "the policy requires the supervisor; start the agent with shimgate run";
    if (policy_setting(policy, SETTING_READ_ONLY) &&
        path_beneath(session->workspace, session->temp))
        return "a read-only workspace cannot lie in the temp folder, which is writable; set TMPDIR "
               "to another folder";
    return NULL;
}

bool guard_confines_files(const struct policy *policy)
{
    unsigned slot = 0;
    return (policy_setting(policy, SETTING_CONFINE) & CONFINE_WRITES) ||
           policy_setting(policy, SETTING_READ_ONLY) ||
           policy_next_item(policy, &policy_unit(policy)->for_all.items, ITEM_HIDE, &slot);
}

static const char *find_lacking(struct arena *arena, const struct policy *policy)
{
    unsigned confine = policy_setting(policy, SETTING_CONFINE);
    bool files = guard_confines_files(policy);
    unsigned abi = files || confine ? guard_landlock_abi(policy) : 0;
    struct text lacking = {.arena = arena};
    if (files && !abi)
        text_add(&lacking, "without Landlock, programs can write and read anywhere; ");
    else if (files && abi < ABI_TRUNCATE)
        text_format(&lacking, "with Landlock ABI %u, programs can still truncate files anywhere; ",
                    abi);
    if (files && abi && abi < ABI_REFER)
        text_add(&lacking, "they cannot move files between folders, which breaks Cargo and uv, "
                           "unless the policy gives up Landlock with `landlock-abi 0`; ");
    if ((confine & CONFINE_NETWORK) && !confine_has_seccomp())
        text_format(&lacking, "without seccomp, programs can still use %s; ",
                    abi < ABI_TCP   ? "the network"
                    : abi < ABI_UDP ? "UDP"
                                    : "protocols other than TCP and UDP");
    return lacking.length ? arena_format(arena, "%ssee shimgate doctor", lacking.bytes) : NULL;
}

struct beginning guard_begin(struct arena *arena, const struct session_request *request)
{
    struct beginning beginning = {.start = session_start(arena, request)};
    const struct session_start *start = &beginning.start;
    beginning.error = start->error ? start->error : find_unmet(arena, start);
    if (beginning.error)
        return beginning;
    /* Confined commands could not make it. */
    if (start->session.ring)
        ring_create(arena, start->session.ring, start->session.ring_size);
    const char *snapshot = snapshot_save(arena, &start->session, &start->compiled);
    if (snapshot)
        beginning.session_variable = session_encode(arena, &start->session, snapshot);
    else
        beginning.error = "the policy is too large to hand on in a variable, and neither the log's "
                          "folder nor the temp folder can be written";
    beginning.warning = find_lacking(arena, &start->compiled.policy);
    for (size_t i = start->compiled.note_count; i--;) {
        const struct policy_note *note = &start->compiled.notes[i];
        struct text warning = {.arena = arena};
        text_add_visible(&warning, arena_format(arena, "%s:%u: %s%s%s", note->file, note->line,
                                                note->problem, beginning.warning ? "; " : "",
                                                beginning.warning ? beginning.warning : ""));
        beginning.warning = warning.bytes;
    }
    return beginning;
}

struct guard *guard_open(struct arena *arena, const char *session_variable,
                         const char *process_variable)
{
    struct guard *guard = ARENA_NEW(arena, struct guard, 1);
    guard->session_variable = session_variable;
    if (!session_decode(arena, strchr(session_variable, '=') + 1, &guard->session,
                        &guard->snapshot))
        *guard = (struct guard){.error = SESSION_VARIABLE " is damaged"};
    else if (process_variable &&
             !process_decode(arena, strchr(process_variable, '=') + 1, &guard->process))
        guard->error = PROCESS_VARIABLE " is damaged";
    else
        guard->policy =
            (struct policy){snapshot_load(arena, &guard->session, guard->snapshot, &guard->error),
                            builtin_presets()};
    return guard;
}

struct attempt attempt_here(struct arena *arena, const char *via)
{
    return (struct attempt){
        .via = via,
        .viewpoint.cwd = path_cwd(arena),
        .pid = (uint32_t)SYS(getpid),
        .ppid = (uint32_t)SYS(getppid),
        .uid = (uint32_t)SYS(getuid),
    };
}

int attempt_name_file(struct arena *arena, struct attempt *attempt, int folder, int flags)
{
    const char *path = attempt->path;
    if (*path == '/' || (folder == AT_FDCWD && *path))
        return 0;
    if (!*path && !(flags & AT_EMPTY_PATH))
        return ENOENT;
    const char *rest = arena_format(arena, "fd/%d%s%s", folder, *path ? "/" : "", path);
    attempt->path = arena_format(arena, "/proc/self/%s", rest);
    attempt->exec_path = arena_format(arena, "/dev/%s", rest);
    int pid = attempt->viewpoint.pid;
    long open =
        pid ? SYS(faccessat, AT_FDCWD, arena_format(arena, "/proc/%d/fdinfo/%d", pid, folder))
            : SYS(fcntl, folder, F_GETFD);
    return open < 0 ? EBADF : 0;
}

struct judge guard_judge(struct arena *arena, const struct guard *guard,
                         const struct attempt *attempt)
{
    return (struct judge){
        .arena = arena,
        .policy = guard->policy,
        .session = &guard->session,
        .caller = &guard->process.lineage,
        .viewpoint = attempt->viewpoint,
        .in_place = attempt->pid == guard->process.stamp.pid,
        .assume_installed = attempt->is_running,
    };
}

bool guard_enforces(const struct guard *guard)
{
    return guard->error || policy_setting(&guard->policy, SETTING_MODE) != MODE_AUDIT;
}

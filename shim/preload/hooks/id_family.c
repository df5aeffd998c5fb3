/* The kernel makes a process undumpable when it changes its ids, and a keeper that lacks
 * CAP_SYS_PTRACE could then neither tell who it is nor read its execs. */
#include "shim/preload/hooks/id_family.h"

#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "policy/base/sys.h"
#include "shim/preload/current.h"
#include "shim/preload/runtime/scratch.h"
#include "shim/preload/runtime/symbols.h"

enum {
    TRACE_ANYTHING = 19 /* CAP_SYS_PTRACE */
};

static void find_whether_kept(struct arena *arena, void *is_kept)
{
    const struct session *session = &current_guard(arena)->session;
    *(bool *)is_kept = session->keeper || (session->flags & SESSION_SUPERVISED);
}

/* Confinement leaves the bounding set alone, so a process has the keeper's. */
static bool keeper_must_borrow(void)
{
    return SYS(prctl, PR_CAPBSET_READ, TRACE_ANYTHING) == 0;
}

bool ids_must_stay_dumpable(void)
{
    if (!keeper_must_borrow() || SYS(prctl, PR_GET_DUMPABLE) != 1)
        return false;
    bool is_kept = false;
    int saved_errno = errno;
    ensure_loaded();
    scratch_run(find_whether_kept, &is_kept);
    errno = saved_errno;
    return is_kept;
}

bool ids_settle_for_exec(void)
{
    struct {
        uint32_t real, effective, saved;
    } user = {0}, group = {0};
    SYS(getresuid, &user.real, &user.effective, &user.saved);
    SYS(getresgid, &group.real, &group.effective, &group.saved);
    if (user.real != user.effective || group.real != group.effective)
        return !keeper_must_borrow();
    if (group.saved != group.effective && keeper_must_borrow())
        while (SYS(setresgid, -1, -1, group.effective) == -EINTR)
            continue;
    if (user.saved != user.effective && keeper_must_borrow())
        while (SYS(setresuid, -1, -1, user.effective) == -EINTR)
            continue;
    return true;
}

/* A signal can cut short the wait for the supervisor, and no caller expects that of these. */
#define HOOK(name, parameters, ...)                                                                \
    EXPORT int name parameters                                                                     \
    {                                                                                              \
        bool stays_dumpable = ids_must_stay_dumpable();                                            \
        int result;                                                                                \
        while ((result = NEXT(name)(__VA_ARGS__)) == -1 && errno == EINTR)                         \
            continue;                                                                              \
        if (stays_dumpable)                                                                        \
            SYS(prctl, PR_SET_DUMPABLE, 1);                                                        \
        return result;                                                                             \
    }

HOOK(setuid, (uid_t id), id)
HOOK(setgid, (gid_t id), id)
HOOK(seteuid, (uid_t id), id)
HOOK(setegid, (gid_t id), id)
HOOK(setfsuid, (uid_t id), id)
HOOK(setfsgid, (gid_t id), id)
HOOK(setreuid, (uid_t real, uid_t effective), real, effective)
HOOK(setregid, (gid_t real, gid_t effective), real, effective)
HOOK(setresuid, (uid_t real, uid_t effective, uid_t saved), real, effective, saved)
HOOK(setresgid, (gid_t real, gid_t effective, gid_t saved), real, effective, saved)

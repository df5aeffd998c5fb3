#include "tools/shimgate/run/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "shim/confine/capabilities.h"

static const struct passwd *find_user(const char *name)
{
    const struct passwd *user = getpwnam(name);
    uint64_t id;
    if (!user && read_number(&name, 10, &id) && !*name && id < UINT32_MAX)
        user = getpwuid((uid_t)id);
    return user;
}

static void keep_callers_policy(struct arena *arena, struct session_request *request)
{
    const char *named = getenv("SHIMGATE_POLICY"), *own = session_user_policy(arena, environ);
    struct stat status;
    if (!request->policy && !(named && *named) && own && lstat(own, &status) == 0)
        request->policy = own;
}

static bool set_variables(const struct passwd *user)
{
    static const char *const callers[] = {"XDG_CONFIG_HOME", "XDG_STATE_HOME",  "XDG_CACHE_HOME",
                                          "XDG_DATA_HOME",   "XDG_RUNTIME_DIR", "MAIL"};
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        unsetenv(callers[i]);
    return setenv("HOME", user->pw_dir, 1) == 0 && setenv("USER", user->pw_name, 1) == 0 &&
           setenv("LOGNAME", user->pw_name, 1) == 0;
}

const char *user_become(struct arena *arena, const char *name, struct session_request *request)
{
    if (geteuid() != 0)
        return "only root can do that";
    const struct passwd *user = find_user(name);
    if (!user)
        return "there is no such user";
    keep_callers_policy(arena, request);
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    if (!set_variables(user) || initgroups(user->pw_name, gid) != 0 ||
        setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0)
        return strerror(errno);
    /* A change of user leaves the inheritable capabilities, and closes this process's /proc. */
    int result = uid ? (int)SYS(capset, CAPABILITY_HEADER, &(struct capabilities){0}) : 0;
    prctl(PR_SET_DUMPABLE, 1);
    return result < 0 ? strerror(-result) : NULL;
}

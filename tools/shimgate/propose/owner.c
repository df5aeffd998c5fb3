#include "tools/shimgate/propose/owner.h"

#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.h"
#include "policy/files/path.h"

void act_as(uid_t uid, gid_t gid)
{
    if (geteuid() != 0)
        return;
    setfsgid(gid);
    setfsuid(uid);
}

void act_as_owner(struct arena *scratch, const char *path)
{
    struct stat status = {0};
    while (lstat(path, &status) != 0 && *path == '/' && !equal(path, "/"))
        path = path_folder(scratch, path);
    act_as(status.st_uid, status.st_gid);
}

void act_as_self(void)
{
    act_as(geteuid(), getegid());
}

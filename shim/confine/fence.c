#include "shim/confine/fence.h"

#include <errno.h>
#include <sys/stat.h>

#include "policy/files/path.h"
#include "shim/confine/landlock.h"

enum {
    /* Links and folders can still be made beside a file. A new file could not be written. */
    RIGHTS_TO_REPLACE_FILE = RIGHTS_TO_WRITE_FILE | RIGHT_REFER | RIGHT_MAKE_REG
};

int fence_build(struct trail *trail, const char *own_files)
{
    for (const char *path; (path = list_next(trail->arena, &own_files, '\n'));) {
        struct trail_stop *end;
        int result = trail_follow(trail, path, &end);
        if (!end || unless_unreachable(result) < 0)
            return result;
        /* One that is missing must not be made. A command could chmod a closed folder open. */
        end->hidden |= result == 0 || result == -EACCES;
        end->withheld |= S_ISREG(end->identity.mode) ? RIGHTS_TO_REPLACE_FILE : RIGHTS_TO_WRITE;
    }
    return 0;
}

#include "shim/keeper/program.h"

#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/files/executable.h"

/* Beside the library, as in a build or a tarball; or as `make install` lays them out. It looks
 * for the library by its usual name, so it is of no use without that. */
const char *keeper_program(struct arena *arena, const char *library)
{
    static const char places[][20] = {"shimgate", "../../bin/shimgate"};
    const char *folder = path_folder(arena, library);
    if (equal(path_name(folder), NATIVE_ABI))
        folder = path_folder(arena, folder);
    if (SYS(faccessat, AT_FDCWD, path_join(arena, folder, "libshimgate.so"), F_OK) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *path = path_join(arena, folder, places[i]);
        if (SYS(faccessat, AT_FDCWD, path, X_OK) == 0)
            return path;
    }
    return NULL;
}

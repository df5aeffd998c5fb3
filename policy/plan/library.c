#include "policy/plan/library.h"

#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"

/* The first library lies in a folder of any name, and the others in folders within it that are
 * named after their ABIs. */
const char *library_path(struct arena *arena, const struct session *session, const char *abi)
{
    const char *folder = path_folder(arena, session->library), *name = path_name(session->library);
    bool is_first = !equal(path_name(folder), session->library_abi);
    folder = is_first ? folder : path_folder(arena, folder);
    const char *path = arena_format(arena, "%s/%s/%s", folder, abi, name);
    bool wants_first = !is_first && starts_with(abi, NATIVE_MACHINE "-") &&
                       SYS(faccessat, AT_FDCWD, path, F_OK) != 0;
    return wants_first ? path_join(arena, folder, name) : path;
}

static const char *library_of_abi(struct arena *arena, const struct session *session,
                                  const char *abi)
{
    if (!session->library || equal(abi, session->library_abi))
        return session->library;
    const char *path = library_path(arena, session, abi);
    return SYS(faccessat, AT_FDCWD, path, R_OK) == 0 ? path : NULL;
}

const char *library_for(struct arena *arena, const struct session *session,
                        const struct executable *program, const char **why_not)
{
    /* A program with no loader ignores the variable, and hands it on to children that heed it. */
    const char *library = program->kind == EXECUTABLE_DYNAMIC
                              ? library_of_abi(arena, session, program->abi)
                              : session->library;
    *why_not = program->kind == EXECUTABLE_STATIC       ? "static"
               : program->kind == EXECUTABLE_UNREADABLE ? "unreadable"
               : program->kind == EXECUTABLE_OTHER      ? "unknown format"
               : program->privileged                    ? "setuid"
               : !library && session->library
                   ? arena_format(arena, "no library for %s", program->abi)
                   : NULL;
    return library;
}

/* The file is opened, since access() knows nothing of Landlock. Its table of sections comes last,
 * so a file that was cut short lacks some of that. */
const char *library_defect(struct arena *arena, const struct viewpoint *viewpoint, const char *path)
{
    Elf64_Ehdr header;
    char last;
    int fd = sys_open(path_locate(arena, viewpoint, path), O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return sys_error_text(-fd);
    bool is_whole = SYS(pread64, fd, &header, sizeof header, 0) == sizeof header &&
                    memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN;
    if (is_whole && header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shnum)
        is_whole = SYS(pread64, fd, &last, 1,
                       header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize - 1) == 1;
    sys_close(fd);
    return is_whole ? NULL : "it is not a whole library";
}

/* Landlock ABI 1 lets no file be moved or linked to another folder, so the supervisor does that for
 * a command that may write both. Whatever it leaves alone, the kernel refuses. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/text.h"
#include "policy/judge/narrowest.h"
#include "shim/confine/capabilities.h"
#include "shim/confine/trail.h"
#include "tools/keeper/outside/request.h"
#include "tools/keeper/task.h"

struct place {
    const char *folder; /* resolved; NULL if the command may not move anything there */
    const char *name;   /* as it was given, with any slashes after it */
};

static struct place find_place(struct outside_request *request, struct outside_operand operand)
{
    const struct judge *judge = &request->judge;
    struct file_use use = outside_file(request, operand);
    const char *given = path_of_use(request->arena, &use);
    if (!given)
        return (struct place){0};
    size_t end = strlen(given);
    while (end && given[end - 1] == '/')
        end--;
    while (end && given[end - 1] != '/')
        end--;
    struct file_use above = {.folder = AT_FDCWD,
                             .path = end ? arena_copy(request->arena, given, end) : ".",
                             .needs = NEED_WRITE};
    struct target folder = target_of_use(judge, &above);
    const struct slots *items = &judge->caller->restriction.items;
    if (!folder.path || target_is_outside(judge, &folder, &(struct grants){.items = *items}) != NO)
        return (struct place){0};
    const char *path =
        path_tidy(request->arena, path_join(request->arena, folder.path, given + end));
    const char *own_files = judge->session->protected_paths;
    if (hiding_place(judge, items, path, true) || path_is_beneath_any(path, own_files) ||
        path_holds_any(path, own_files))
        return (struct place){0};
    return (struct place){.folder = folder.path, .name = given + end};
}

/* This thread has no more capabilities meanwhile than the caller. Failure is -errno. */
static long move_as_caller(const struct outside_request *request, struct place from,
                           struct place to, unsigned flags)
{
    struct capabilities own, callers;
    uint32_t *header = CAPABILITY_HEADER;
    header[1] = (uint32_t)request->call->tid;
    if (SYS(capget, header, &callers) < 0 || SYS(capget, CAPABILITY_HEADER, &own) < 0)
        return -EXDEV;
    struct capabilities shared = own;
    for (size_t i = 0; i < COUNT_OF(own.half); i++)
        shared.half[i].effective &= callers.half[i].effective;
    if (SYS(capset, CAPABILITY_HEADER, &shared) < 0)
        return -EXDEV;
    const struct viewpoint *viewpoint = &request->judge.viewpoint;
    int source = viewpoint->same_root ? open_without_links(from.folder) : -EXDEV;
    int target = viewpoint->same_root ? open_without_links(to.folder) : -EXDEV;
    long result = source < 0 ? source : target;
    if (result >= 0 && request->row->keeps_link)
        result = SYS(linkat, source, from.name, target, to.name, 0);
    else if (result >= 0)
        result = SYS(renameat2, source, from.name, target, to.name, flags);
    SYS(capset, CAPABILITY_HEADER, &own);
    sys_close(source);
    sys_close(target);
    return result;
}

void outside_move(struct outside_request *request)
{
    const struct outside_call *row = request->row;
    struct place from = find_place(request, row->file), to = find_place(request, row->second_file);
    unsigned flags = (unsigned)argument_of(request->call, row->flags);
    unsigned harmless = row->keeps_link ? 0 : RENAME_NOREPLACE | RENAME_EXCHANGE;
    struct task caller;
    if (!from.folder || !to.folder || equal(from.folder, to.folder) || (flags & ~harmless) ||
        !request->caller.is_known || !guard_enforces(&request->guard) || request->memory.error)
        return;
    if (task_read(request->arena, request->call->tid, &caller) && caller.uid == geteuid() &&
        trap_is_waiting(request->call))
        outside_end(request, (int)-move_as_caller(request, from, to, flags));
}

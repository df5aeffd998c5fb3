/* What a command could destroy in the workspace, according to `checkpoint` clauses. */
#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/judge/rules.h"

const char *checkpoints_folder(struct arena *arena, const struct session *session)
{
    return session->ring ? arena_format(arena, "%s.d/checkpoints", session->ring) : NULL;
}

bool checkpoints_are_kept(const struct judge *judge)
{
    const char *folder = checkpoints_folder(judge->arena, judge->session);
    return (judge->session->flags & SESSION_CHECKPOINTS) && folder &&
           !commands_can_write(judge, folder);
}

static void add(const struct judge *judge, const char *path, struct decision *decision)
{
    size_t count = decision->discard_count;
    if (count && equal(decision->discards[0], "."))
        return;
    if (equal(path, "."))
        decision->discard_count = 0;
    if (!decision->discard_count || !equal(decision->discards[count - 1], path))
        ARENA_PUSH(judge->arena, decision->discards, decision->discard_count, path);
}

void discard_target(const struct judge *judge, const struct target *target,
                    struct decision *decision)
{
    const char *workspace = judge->session->workspace;
    const char *rest = path_beneath(target->path, workspace);
    decision->names_discards = true;
    if (path_beneath(workspace, target->path))
        add(judge, ".", decision);
    else if (rest && (target->inexact || !judge->from_text ||
                      SYS(faccessat, AT_FDCWD, target->path, F_OK) == 0))
        add(judge, rest + (*rest == '/'), decision);
}

/* Such a command reaches beyond its operands, but one that works elsewhere leaves us alone. */
static void discard_workspace(const struct judge *judge, const struct invocation *invocation,
                              struct targets writes, struct decision *decision)
{
    const char *workspace = judge->session->workspace;
    const char *folder = invocation_folder(judge, invocation)->viewpoint.cwd;
    bool is_here = !folder || path_beneath(folder, workspace) || path_beneath(workspace, folder);
    for (size_t i = 0; i < writes.count; i++)
        is_here |= path_beneath(writes.items[i].path, workspace) != NULL;
    if (is_here)
        add(judge, ".", decision);
}

void apply_checkpoint(const struct judge *judge, const struct invocation *invocation,
                      const struct clause *clause, size_t from, struct decision *decision)
{
    if (!(judge->session->flags & SESSION_CHECKPOINTS))
        return;
    bool is_whole = clause->value & CHECKPOINT_WORKSPACE, described = true;
    bool says_which = (clause->value & ~CHECKPOINT_IN_PLACE) || clause->count;
    decision->discards_in_place |= clause->value & CHECKPOINT_IN_PLACE;
    struct targets targets = is_whole || !says_which
                                 ? invocation_writes(judge, invocation, &described)
                                 : invocation_files(judge, invocation, clause, from);
    if (is_whole || !described)
        discard_workspace(judge, invocation, targets, decision);
    for (size_t i = 0; !is_whole && i < targets.count; i++)
        discard_target(judge, &targets.items[i], decision);
}

void apply_checkpoint_blocks(const struct judge *judge, const struct invocation *invocation,
                             struct decision *decision)
{
    for (size_t i = 0; i < invocation->block_count; i++) {
        const struct block *block = &invocation->blocks[i];
        FOR_EACH_CLAUSE (clause, block->statement)
            if (clause->kind == CLAUSE_CHECKPOINT && block->applies)
                apply_checkpoint(judge, invocation, clause, block->end, decision);
    }
}

#include "shim/isolation/sandbox.h"

#include <string.h>
#include <sys/stat.h>

#include "policy/base/sys.h"
#include "policy/base/text.h"
#include "policy/base/vector.h"
#include "policy/plan/library.h"
#include "shim/confine/writable.h"
#include "shim/session/session.h"

#define PROFILE ".shimgate-profile"
#define SYSTEM_FOLDERS "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
/* What the programs in PREFIX/bin need of PREFIX. The rest of it may be private. */
#define INSTALLATION_PARTS                                                                         \
    "bin lib lib64 libexec include pyvenv.cfg versions version plugins pyenv.d"
#define FIXED_OPTIONS "--unshare-all --cap-drop ALL --new-session --die-with-parent"

struct mount {
    const char *option, *path;
    bool has_source, is_fresh;
};

struct plan {
    struct arena *arena;
    struct mount *mounts; /* a folder comes before what lies in it */
    size_t count;
};

static bool has_type(const char *path, unsigned type)
{
    struct statx status;
    return path && sys_stat(AT_FDCWD, path, 0, &status) == 0 && (status.stx_mode & S_IFMT) == type;
}

const char *sandbox_program(struct arena *arena, const char **why_not)
{
    const struct viewpoint here = {.cwd = "/"};
    const char *path = executable_search(arena, &here, "bwrap", SYSTEM_FOLDERS);
    *why_not = path ? NULL : "bubblewrap is not installed: there is no bwrap in " SYSTEM_FOLDERS;
    return path;
}

void sandbox_show(struct sandbox *sandbox, const char *path)
{
    ARENA_PUSH(sandbox->judge->arena, sandbox->shown, sandbox->shown_count, path);
}

void sandbox_show_program(struct sandbox *sandbox, const struct decision *decision)
{
    sandbox_show(sandbox, decision->path);
    sandbox_show(sandbox, decision->loaded.place.path);
}

static void add(struct plan *plan, struct mount mount)
{
    size_t at = plan->count;
    ARENA_PUSH(plan->arena, plan->mounts, plan->count, mount);
    for (; at && strlen(plan->mounts[at - 1].path) > strlen(mount.path); at--)
        plan->mounts[at] = plan->mounts[at - 1];
    plan->mounts[at] = mount;
}

/* The mount that the path would be found on. */
static const struct mount *mount_of(const struct plan *plan, const char *path)
{
    size_t at = plan->count - 1;
    while (at && !path_beneath(path, plan->mounts[at].path))
        at--;
    return &plan->mounts[at];
}

/* Whether the path would be missing inside. A fresh folder itself is never brought back. */
static bool is_covered(const struct plan *plan, const char *path)
{
    const struct mount *mount = mount_of(plan, path);
    return path && mount->is_fresh && !equal(mount->path, path);
}

static void add_fresh(struct plan *plan, const char *folder)
{
    folder = folder ? path_real(plan->arena, folder) : NULL;
    if (has_type(folder, S_IFDIR) && !equal(folder, mount_of(plan, folder)->path))
        add(plan, (struct mount){"--tmpfs", folder, .is_fresh = true});
}

static void show(struct plan *plan, const char *path)
{
    if (is_covered(plan, path) && SYS(faccessat, AT_FDCWD, path, 0) == 0)
        add(plan, (struct mount){"--ro-bind-try", path, .has_source = true});
}

static void show_installations(struct plan *plan, const char *trusted)
{
    for (const char *folder; (folder = list_next(plan->arena, &trusted, '\n'));) {
        const char *prefix = path_folder(plan->arena, folder), *parts = INSTALLATION_PARTS;
        show(plan, folder);
        for (const char *part;
             is_covered(plan, prefix) && (part = list_next(plan->arena, &parts, ' '));)
            show(plan, path_join(plan->arena, prefix, part));
    }
}

static void show_guard(struct plan *plan, const struct session *session)
{
    show(plan, library_path(plan->arena, session, NATIVE_ABI));
    show(plan, library_path(plan->arena, session, OTHER_LIBC_ABI));
    show(plan, session->library);
    if (session->ring)
        show(plan, arena_format(plan->arena, "%s.d", session->ring));
    if (!(session->flags & SESSION_SUPERVISED) && has_type(session->ring, S_IFREG))
        add(plan, (struct mount){"--bind", session->ring, .has_source = true});
}

static void show_granted(struct plan *plan, const struct judge *judge)
{
    const struct slots *items = &policy_unit(&judge->policy)->for_all.items;
    const struct word *word;
    for (unsigned slot = 0; (word = policy_next_item(&judge->policy, items, ITEM_READ, &slot));) {
        const char *path = judge_word_path(judge, word);
        show(plan, path ? path_real(plan->arena, path) : NULL);
    }
}

static struct plan plan_mounts(const struct sandbox *sandbox)
{
    const struct judge *judge = sandbox->judge;
    const struct session *session = judge->session;
    struct plan plan = {judge->arena};
    add(&plan, (struct mount){"--ro-bind", "/", .has_source = true});
    add(&plan, (struct mount){"--dev", "/dev", .is_fresh = true});
    add(&plan, (struct mount){"--proc", "/proc"});
    /* bubblewrap could not make a place to mount a temp folder that has gone. */
    if (!has_type(session->temp, S_IFDIR))
        sys_close(
            writable_open(plan.arena, &(struct confinement){.temp = session->temp}, session->temp));
    /* /run holds the sockets of Docker, D-Bus and the like. */
    const char *fresh[] = {"/tmp", "/var/tmp", "/run", session->home, session->temp};
    for (size_t i = 0; i < COUNT_OF(fresh); i++)
        add_fresh(&plan, fresh[i]);
    bool read_only = policy_setting(&judge->policy, SETTING_READ_ONLY);
    if (session->workspace)
        add(&plan, (struct mount){read_only ? "--ro-bind" : "--bind", session->workspace, true});
    for (char *const *folder = sandbox->writable; folder && *folder; folder++)
        add(&plan, (struct mount){"--bind", *folder, true});
    show_installations(&plan, session->trusted);
    show(&plan, session->repository);
    show_granted(&plan, judge);
    show_guard(&plan, session);
    if (sandbox->network)
        show(&plan, path_real(plan.arena, "/etc/resolv.conf"));
    for (size_t i = 0; i < sandbox->shown_count; i++)
        show(&plan, sandbox->shown[i]);
    if (is_covered(&plan, judge->viewpoint.cwd))
        add(&plan, (struct mount){"--dir", judge->viewpoint.cwd});
    return plan;
}

char **sandbox_arguments(const struct sandbox *sandbox, char *const *command)
{
    struct plan plan = plan_mounts(sandbox);
    struct vector argv = {plan.arena};
    const char *options = FIXED_OPTIONS;
    vector_add(&argv, "bwrap");
    for (const char *option; (option = list_next(plan.arena, &options, ' '));)
        vector_add(&argv, option);
    if (sandbox->network)
        vector_add(&argv, "--share-net");
    for (const struct mount *mount = plan.mounts; mount < plan.mounts + plan.count; mount++)
        VECTOR_ADD(&argv, mount->option, mount->path, mount->has_source ? mount->path : NULL);
    VECTOR_ADD(&argv, "--chdir", sandbox->judge->viewpoint.cwd ?: "/", "--");
    return vector_end(&argv, command);
}

void sandbox_read_profile(struct arena *arena, const char *workspace, struct exec_words *exec)
{
    const char *profile = workspace ? path_join(arena, workspace, PROFILE) : NULL;
    if (!has_type(profile, S_IFREG))
        return;
    bool bash = has_type("/bin/bash", S_IFREG), has_name = vector_length(exec->argv);
    struct text script = {.arena = arena};
    text_add(&script, ". ");
    text_add_quoted(&script, profile);
    text_add(&script, bash ? "; exec -a \"$0\" -- \"$@\"" : "; exec \"$@\"");
    struct vector argv = {arena};
    VECTOR_ADD(&argv, bash ? "/bin/bash" : "/bin/sh", "-c", script.bytes,
               has_name ? *exec->argv : exec->path, exec->path);
    exec->argv = vector_end(&argv, has_name ? exec->argv + 1 : NULL);
    exec->path = *exec->argv;
}

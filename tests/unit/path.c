#include <criterion/criterion.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.h"
#include "policy/files/path.h"
#include "tests/unit/scratch.h"

TestSuite(path, .init = scratch_enter, .fini = scratch_leave);

static const char *inside(const char *rest)
{
    return arena_format(&scratch_arena, "%s%s", scratch_folder, rest);
}

static struct resolution resolve(const char *path, enum path_last last)
{
    return path_resolve(&scratch_arena, &(struct viewpoint){.cwd = scratch_folder}, path, last);
}

static void make_tree(void)
{
    cr_assert(mkdir("a", 0700) == 0 && mkdir("a/b", 0700) == 0);
    scratch_write("a/b/f", "text");
    const char *const links[][2] = {
        {"a/b", "deep"},       {"..", "a/up"},         {"b/f", "a/file"}, {"a/file", "two"},
        {inside("/a"), "abs"}, {"a/none", "dangling"}, {"loop", "loop"}};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        cr_assert_eq(symlink(links[i][0], links[i][1]), 0);
}

Test(path, splits_joins_and_tidies)
{
    struct arena *arena = &scratch_arena;
    static const char *const cases[][4] = {
        /* path, name, folder, tidy */
        {"/", "", "/", "/"},           {"/a", "a", "/", "/a"},
        {"/a/b/", "", "/a/b", "/a/b"}, {"//a/./b/../c", "c", "//a/./b/..", "/a/c"},
        {"/../..", "..", "/..", "/"},  {"/.../..a", "..a", "/...", "/.../..a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_str_eq(path_name(cases[i][0]), cases[i][1]);
        cr_expect_str_eq(path_folder(arena, cases[i][0]), cases[i][2]);
        cr_expect_str_eq(path_tidy(arena, cases[i][0]), cases[i][3]);
    }
    cr_expect_str_eq(path_folder(arena, "a"), ".");
    cr_expect_str_eq(path_join(arena, "/", "a"), "/a");
    cr_expect_str_eq(path_join(arena, "/a", "b"), "/a/b");
    cr_expect_str_eq(path_join(arena, "/a", "/b"), "/b");
}

Test(path, beneath_goes_by_whole_components)
{
    cr_expect_str_eq(path_beneath("/a/b", "/a"), "/b");
    cr_expect_str_eq(path_beneath("/a", "/a"), "");
    cr_expect_str_eq(path_beneath("/a", "/"), "/a");
    cr_expect_null(path_beneath("/ab", "/a"));
    cr_expect_null(path_beneath("/a", "/a/b"));
    cr_expect_null(path_beneath("/a", NULL));
    cr_expect_null(path_beneath(NULL, "/a"));
}

Test(path, lists_keep_empty_items_and_match_whole_lines)
{
    const char *cursor = "a::b:";
    static const char *const items[] = {"a", "", "b", ""};
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        const char *item = list_next(&scratch_arena, &cursor, ':');
        cr_assert_str_eq(item, items[i]);
    }
    cr_expect_null(list_next(&scratch_arena, &cursor, ':'));
    cr_expect(list_has("/usr/bin\n/bin", "/bin/ls", 4));
    cr_expect_not(list_has("/usr/bin\n/bin", "/usr", 4));
    cr_expect_not(list_has("/a\n/b", "/a\n/b", 5), "a name with a line break is not two items");
    cr_expect_not(list_has(NULL, "", 0));
}

Test(path, resolves_as_realpath_does)
{
    static const char *const parts[] = {"a/", "b/", "../", "./", "/", "deep/", "up/", "abs/"};
    static const char *const ends[] = {".", "..", "f", "file", "two", "deep", "b"};
    unsigned seed = 1, found = 0;
    make_tree();
    for (int round = 0; round < 5000; round++) {
        struct text path = {.arena = &scratch_arena};
        text_add(&path, "./");
        for (int left = rand_r(&seed) % 5; left > 0; left--)
            text_add(&path, parts[(size_t)rand_r(&seed) % COUNT_OF(parts)]);
        text_add(&path, ends[(size_t)rand_r(&seed) % COUNT_OF(ends)]);
        char real[PATH_MAX];
        if (!realpath(path.bytes, real))
            continue;
        struct resolution place = resolve(path.bytes, FOLLOW_LAST);
        found++;
        if (!place.exists || !equal(place.path, real))
            cr_assert_fail("%s is %s, not %s", path.bytes, real, place.path);
    }
    cr_assert_gt(found, 500);
}

Test(path, lists_the_links_of_the_last_component)
{
    make_tree();
    struct resolution place = resolve("abs/../two", FOLLOW_LAST);
    cr_assert_eq(place.link_count, 2);
    cr_expect_str_eq(place.links[0], inside("/two"));
    cr_expect_str_eq(place.links[1], inside("/a/file"));
    cr_expect_str_eq(resolve("abs/file", KEEP_LAST).path, inside("/a/file"));
    cr_expect_str_eq(resolve("deep/", KEEP_LAST).path, inside("/a/b"));
}

Test(path, keeps_missing_parts_and_still_follows_links)
{
    make_tree();
    cr_expect_str_eq(resolve("dangling", FOLLOW_LAST).path, inside("/a/none"));
    cr_expect_not(resolve("dangling", FOLLOW_LAST).exists);
    cr_expect_str_eq(resolve("deep/x/y", FOLLOW_LAST).path, inside("/a/b/x/y"));
    cr_expect_str_eq(resolve("none/../deep/x", FOLLOW_LAST).path, inside("/a/b/x"));
}

Test(path, says_when_it_cannot_tell)
{
    make_tree();
    char *long_name = memset(arena_alloc(&scratch_arena, PATH_LIMIT + 1), 'x', PATH_LIMIT);
    cr_expect_null(resolve("loop", FOLLOW_LAST).path);
    cr_expect_null(resolve(long_name, FOLLOW_LAST).path);
    cr_expect_null(path_resolve(&scratch_arena, &(struct viewpoint){0}, "a", FOLLOW_LAST).path);
    cr_expect_str_eq(path_real(&scratch_arena, "loop"), "loop");
}

Test(path, looks_through_proc)
{
    struct resolution place = resolve("/proc/self/cwd/x", FOLLOW_LAST);
    cr_expect_str_eq(place.path, inside("/x"));
    cr_expect(place.through_proc);
    struct viewpoint other = {.pid = 7};
    cr_expect_str_eq(path_locate(&scratch_arena, &other, "/a"), "/proc/7/root/a");
    cr_expect_str_eq(path_locate(&scratch_arena, &other, "a"), "/proc/7/cwd/a");
    cr_expect_str_eq(path_locate(&scratch_arena, &other, "/proc/self/fd/3"), "/proc/7/fd/3");
}

Test(path, reads_long_links_and_working_directories)
{
    char *name = memset(arena_alloc(&scratch_arena, 251), 'x', 250);
    int error;
    cr_assert(symlink(name, "link") == 0 && mkdir(name, 0700) == 0);
    cr_expect_str_eq(path_read_link(&scratch_arena, "link", &error), name);
    cr_assert_eq(chdir("link"), 0);
    cr_expect_str_eq(path_cwd(&scratch_arena), path_join(&scratch_arena, scratch_folder, name));
}

Test(path, reads_files_up_to_a_limit)
{
    size_t size;
    int error, ends[2];
    scratch_write("f", "text");
    cr_expect_str_eq(path_read_file(&scratch_arena, "f", 4, &size, &error), "text");
    cr_expect(!path_read_file(&scratch_arena, "f", 3, &size, &error) && error == EFBIG);
    cr_expect(!path_read_file(&scratch_arena, "none", 4, &size, &error) && error == ENOENT);
    cr_expect(!path_read_file(&scratch_arena, ".", 4, &size, &error) && error == EISDIR);
    char *bytes = memset(arena_alloc(&scratch_arena, 4001), 'x', 4000);
    cr_assert(pipe(ends) == 0 && write(ends[1], bytes, 4000) == 4000 && close(ends[1]) == 0);
    const char *pipe_name = arena_format(&scratch_arena, "/proc/self/fd/%d", ends[0]);
    const char *piped =
        path_read_file_or_pipe(&scratch_arena, pipe_name, 1 << 20, &size, &error, &(bool){false});
    cr_expect_str_eq(piped, bytes);
}

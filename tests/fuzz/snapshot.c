/* Input: a snapshot's text, the file that one names, or the body of an image. Only an image that
 * matches its digest loads, and every image comes back as it was saved. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/text.h"
#include "shim/session/snapshot.h"

enum {
    DIGEST_LENGTH = 32,
    LONGEST_INPUT = 3000 /* an image of this size is never saved as a file */
};

static const struct session session = {.temp = "/none/tmp"};

static const struct image *load(struct arena *arena, const char *text)
{
    const char *error = NULL;
    const struct image *image = snapshot_load(arena, &session, text, &error);
    assert(image ? !error && starts_with(text, digest_text(arena, image, image->size))
                 : error && *error);
    return image;
}

static void try_as_text(struct arena *arena, const char *bytes, size_t size)
{
    /* On the heap, where the sanitizer sees a read past its end. */
    char *text = strndup(bytes, size);
    if (text[strnlen(text, DIGEST_LENGTH)] != '/')
        load(arena, text);
    free(text);
}

static const struct image *try_as_file(struct arena *arena, const void *bytes, size_t size)
{
    int fd = memfd_create("snapshot", 0);
    assert(write(fd, bytes, size) == (ssize_t)size);
    const struct image *image =
        load(arena, arena_format(arena, "%s/proc/self/fd/%d", digest_text(arena, bytes, size), fd));
    close(fd);
    return image;
}

static bool is_same(const struct image *loaded, const struct image *saved)
{
    return loaded && loaded->size == saved->size && memcmp(loaded, saved, saved->size) == 0;
}

static void try_as_image(struct arena *arena, const char *bytes, size_t size)
{
    struct image *image = arena_alloc(arena, sizeof *image + size);
    *image = (struct image){IMAGE_VERSION, (uint32_t)(sizeof *image + size),
                            builtin_presets()->presets_stamp};
    memcpy(image + 1, bytes, size);
    assert(is_same(try_as_file(arena, image, image->size), image));
    char *text = arena_string(
        arena, snapshot_save(arena, &session, &(struct compiled_policy){.policy.own = image}));
    assert(is_same(load(arena, text), image));
    text[strlen(text) - 1 - size % strlen(text)] = (char)(size && *bytes != '/' ? *bytes : 0);
    const struct image *altered = load(arena, text);
    assert(!altered || is_same(altered, image));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > LONGEST_INPUT)
        return -1;
    struct arena arena = {0};
    const char *bytes = size ? (const char *)data : "";
    try_as_text(&arena, bytes, size);
    try_as_file(&arena, bytes, size);
    try_as_image(&arena, bytes, size);
    arena_release(&arena);
    return 0;
}

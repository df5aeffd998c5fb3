#include "tools/keeper/network/requests/trust.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "policy/files/path.h"
#include "policy/pattern/glob.h"
#include "shim/keeper/authority.h"

enum {
    LARGEST_FILE = 16 << 20
};

/* Of Debian and Alpine, Fedora, newer Fedora, openSUSE and others. A static build runs on all. */
#define SYSTEM_FILES                                                                               \
    "/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt "                         \
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem"

static struct arena arena;
static struct trust trust = {.system.arena = &arena, .added.arena = &arena};

/* The keeper has left the folder in which the agent started. */
static const char *absolute(const char *path)
{
    return path_join(&arena, getenv("PWD") ?: "/", path);
}

static bool add_file(struct text *into, const char *path)
{
    const char *text = path_read_regular_file(&arena, absolute(path), LARGEST_FILE, &(size_t){0});
    if (text && !strstr(text_string(into), text))
        text_format(into, "%s\n", text);
    return text;
}

static void add_folder(const char *folder)
{
    glob_t found = {0};
    glob(arena_format(&arena, "%s/*.[0-9]", glob_escape(&arena, absolute(folder))), 0, NULL,
         &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_file(&trust.added, found.gl_pathv[i]);
    globfree(&found);
}

const struct trust *trust_read(void)
{
    const char *rest = BUNDLE_VARIABLES " " EXTRAS_VARIABLES;
    for (const char *name; (name = list_next(&arena, &rest, ' '));)
        add_file(&trust.added, getenv(name) ?: "");
    rest = getenv("SSL_CERT_DIR");
    for (const char *folder; (folder = list_next(&arena, &rest, ':'));)
        if (*folder)
            add_folder(folder);
    const char *replacement = getenv("SSL_CERT_FILE");
    rest = replacement && *replacement ? NULL : SYSTEM_FILES;
    for (const char *file; (file = list_next(&arena, &rest, ' '));)
        if (add_file(&trust.system, file))
            break;
    return &trust;
}

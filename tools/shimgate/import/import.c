/* Tells a file's format, and takes an import through its steps. */
#include "tools/shimgate/import/import.h"

#include <string.h>

#include "policy/files/path.h"
#include "tools/shimgate/import/formats/formats.h"
#include "tools/shimgate/import/rules/rule.h"

static const struct format {
    const char *name;
    void (*read)(struct import *import, const struct value *document);
    enum syntax syntax;
    bool has_housekeeping; /* that @agents covers */
} formats[] = {
    {"claude", read_claude, SYNTAX_JSON, true},
    {"codex", read_codex, SYNTAX_STARLARK, true},
    {"gemini", read_gemini, SYNTAX_TOML, true},
    {"cloddsbot", read_cloddsbot, SYNTAX_JSON, false},
    {"openclaw", read_openclaw, SYNTAX_JSON, false},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(formats); i++)
        if (equal(formats[i].name, name))
            return &formats[i];
    return NULL;
}

bool import_knows_format(const char *name)
{
    return find_format(name);
}

/* NULL for JSON, whose keys tell, and for what is no format at all. */
static const char *format_by_text(const char *name, const char *text)
{
    for (text += strspn(text, " \t\n"); *text == '#'; text += strspn(text, " \t\n"))
        text += strcspn(text, "\n");
    if (*text == '{' || *text == '/' || ends_with(name, ".json"))
        return NULL;
    if (ends_with(name, ".toml") || starts_with(text, "[["))
        return "gemini";
    if (ends_with(name, ".rules") || strstr(text, "prefix_rule"))
        return "codex";
    return strstr(text, "[[rule]]") ? "gemini" : NULL;
}

static const char *format_by_keys(const char *name, const struct value *document)
{
    if (value_find(document, "permissions"))
        return "claude";
    if (value_find(document, "defaults") || value_find(document, "agents") ||
        value_find(document, "socket"))
        return is_cloddsbot(document) ? "cloddsbot" : "openclaw";
    return strstr(path_name(name), "settings") ? "claude" : NULL;
}

void import_file(struct import *import, const char *name, const char *text, size_t length)
{
    import->file = name;
    struct document document = {0};
    text = document_clean(import->arena, text, length, &document);
    const struct format *format =
        find_format(import->format ? import->format : format_by_text(name, text));
    if (!document.error && (format || ends_with(name, ".json") || strchr(text, '{')))
        document = document_read(import->arena, format ? format->syntax : SYNTAX_JSON, text, false);
    if (document.error)
        import_fail(import, document.error_line, "%s", document.error);
    if (!format)
        format = find_format(format_by_keys(name, document.root));
    if (!format)
        import_fail(import, 0, "cannot tell whose file this is; name its format with --from");
    if (!format || import->error)
        return;
    import->needs_housekeeping |= format->has_housekeeping;
    format->read(import, document.root);
}

const char *import_finish(struct import *import)
{
    if (import->error)
        return NULL;
    rules_resolve(import);
    return rules_print(import);
}

/* What an import has to say: its first error, and its notes. */
#include "tools/shimgate/import/import.h"

#include "tools/common/tool.h"

const char *import_origin(const struct import *import, unsigned line)
{
    return line ? arena_format(import->arena, "%s:%u", import->file, line) : import->file;
}

static const char *locate(const struct import *import, unsigned line, const char *format,
                          va_list arguments)
{
    struct text text = {.arena = import->arena};
    text_format(&text, "%s: ", import_origin(import, line));
    text_vformat(&text, format, arguments);
    return text.bytes;
}

void import_fail(struct import *import, unsigned line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!import->error)
        import->error = locate(import, line, format, arguments);
    va_end(arguments);
}

void import_note(struct import *import, unsigned line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    import_add_note(import, locate(import, line, format, arguments));
    va_end(arguments);
}

void import_add_note(struct import *import, const char *note)
{
    note = visible_text(import->arena, note);
    /* One entry can become many rules, each with the same thing to say. */
    if (!import->note_count || !equal(import->notes[import->note_count - 1], note))
        ARENA_PUSH(import->arena, import->notes, import->note_count, note);
}

void import_on_miss(struct import *import, enum verdict verdict)
{
    if (verdict > import->on_miss)
        import->on_miss = verdict;
}

#include "tools/common/json_text.h"
#include "tools/shimlog/output/fields.h"
#include "tools/shimlog/output/lines.h"

void json_add_members(struct text *text, const struct log_entry *entry)
{
    size_t start = text->length;
    for (const struct field *field = entry_fields; field->name; field++) {
        if (!field_applies(field, entry))
            continue;
        bool is_quoted = field->kind <= FIELD_TIME;
        text_add_bytes(text, field->key, field->key_length + is_quoted);
        if (field->kind == FIELD_STRING)
            json_add_string(text, FIELD_OF(const char *, entry, field));
        else if (field->kind == FIELD_ARGV)
            json_add_vector(text, entry->record.argv);
        else
            field_add(text, field, entry);
        if (is_quoted)
            text_add_char(text, '"');
    }
    text->bytes[start] = '{';
}

#include "tools/shimlog/input/calls.h"

#include <string.h>

#include "tools/common/entry/names.h"

enum {
    EVENT_WIDTH = 100
};

static struct call *call_of(struct arena *arena, struct call **calls, const struct record *record)
{
    struct call *call;
    HASH_FIND_STR(*calls, record->extra[EXTRA_CALL], call);
    if (call)
        return call;
    call = ARENA_NEW(arena, struct call, 1);
    *call =
        (struct call){arena_string(arena, record->extra[EXTRA_CALL]), .time_ns = record->time_ns,
                      .session = record->session, .is_enforced = record->flags & RECORD_ENFORCED,
                      .last_event = &call->events};
    HASH_ADD_KEYPTR(hh, *calls, call->id, strlen(call->id), call);
    return call;
}

static const char *kept(struct arena *arena, const char *string)
{
    return string ? arena_string(arena, string) : NULL;
}

void calls_add(struct arena *arena, struct call **calls, const struct record *record, bool matches)
{
    if (!record->extra[EXTRA_CALL])
        return;
    struct call *call = call_of(arena, calls, record);
    call->matches |= matches;
    call->command = call->command ?: kept(arena, record->command);
    if (record->type == RECORD_END) {
        call->status = kept(arena, record->extra[EXTRA_STATUS]);
        call->duration = kept(arena, record->extra[EXTRA_DURATION]);
    }
    if (is_refusal(record) && !record_is_kernels(record) && record->verdict > call->verdict)
        call->verdict = record->verdict;
    if (is_refusal(record) || record->type == RECORD_CONNECTION ||
        record->type == RECORD_CHECKPOINT || record->type == RECORD_TIMEOUT) {
        struct call_event *event = ARENA_NEW(arena, struct call_event, 1);
        event->record = record_copy(arena, *record);
        *call->last_event = event;
        call->last_event = &event->next;
    }
}

const char *call_outcome(const struct call *call)
{
    return outcome_name(&(struct record){.verdict = call->verdict,
                                         .flags = call->is_enforced ? RECORD_ENFORCED : 0});
}

void call_add_event(struct text *text, const struct record *record)
{
    text_add(text, is_refusal(record) ? reason_name(record->reason) : outcome_name(record));
    text_add(text, record->detail ? " " : "");
    size_t start = text->length;
    text_add_visible(text, record->detail ?: "");
    cut_to_width(text, start, EVENT_WIDTH);
    text_add(text, ": ");
    add_short_command(text, record, EVENT_WIDTH);
}

#include "shim/confine/confiner.h"

#include "policy/base/text.h"

long confiner_call(const struct confiner *confiner, long number, const uint64_t arguments[6])
{
    const struct tracer *tracer = confiner->tracer;
    const long *words = (const long *)arguments;
    return tracer ? tracer->call(tracer->context, number, arguments)
                  : sys_call6(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

uint64_t confiner_place(const struct confiner *confiner, const void *bytes, size_t size)
{
    const struct tracer *tracer = confiner->tracer;
    return tracer ? tracer->place(tracer->context, bytes, size) : (uintptr_t)bytes;
}

const char *confiner_failure(struct arena *arena, const char *step, long result)
{
    return result < 0 ? arena_format(arena, "cannot %s: %s", step, sys_error_text((int)-result))
                      : NULL;
}

#include "policy/pattern/opening.h"

#include <string.h>

#include "policy/base/text.h"

static uint16_t usual_port(const struct opening *opening)
{
    return opening->is_secure ? 443 : 80;
}

const char *opening_read(struct arena *arena, const char *text, struct opening *opening)
{
    size_t length = strcspn(text, " ");
    const char *place = text + length + (text[length] == ' ');
    *opening = (struct opening){.name = arena_copy(arena, text, length),
                                .is_secure = starts_with(place, "https://")};
    if (!opening->is_secure && !starts_with(place, "http://"))
        return destination_read(place, &opening->destination);
    const char *host = strchr(place, '/') + 2;
    length = strcspn(host, "/");
    opening->path = host[length] ? host + length : "/";
    const char *problem = destination_read(arena_copy(arena, host, length), &opening->destination);
    opening->destination.port = opening->destination.port ?: usual_port(opening);
    return problem;
}

const char *opening_text(struct arena *arena, const struct opening *opening)
{
    struct destination place = opening->destination;
    if (!opening->path)
        return arena_format(arena, "%s %s", opening->name, destination_text(arena, &place));
    if (place.port == usual_port(opening))
        place.port = 0;
    return arena_format(arena, "%s %s://%s%s", opening->name, opening->is_secure ? "https" : "http",
                        destination_text(arena, &place), opening->path);
}

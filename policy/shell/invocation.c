#include "policy/shell/invocation.h"

#include <string.h>

#include "policy/base/text.h"

struct shell_invocation shell_invocation(const struct shell_word *words, size_t count)
{
    struct shell_invocation invocation = {0};
    bool has_string = false, reads_input = false, only_reads = false, interactive = false;
    size_t at = 0;
    while (at < count && !words[at].flags && *words[at].text && strchr("-+", *words[at].text)) {
        const char *option = words[at++].text;
        if (is_one_of(option, "- --"))
            break;
        if (starts_with(option, "--")) {
            at += is_one_of(option, "--rcfile --init-file --emulate");
            invocation.runs_nothing |= is_one_of(option, "--version --help");
            continue;
        }
        for (const char *letter = option + 1; *letter; letter++) {
            at += *letter == 'o' || *letter == 'O';
            has_string |= *letter == 'c';
            reads_input |= *letter == 's';
            interactive |= *letter == 'i';
            if (*letter == 'n')
                only_reads = *option == '-';
        }
    }
    /* An interactive shell ignores -n. */
    invocation.runs_nothing |= only_reads && !interactive;
    invocation.count_from_string = at < count ? count - at : 0;
    if (at < count && has_string)
        invocation.string = &words[at];
    else if (at < count && !reads_input)
        invocation.script = &words[at];
    return invocation;
}

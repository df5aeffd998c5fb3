/* Input: a file of any format. It gives an error, or a policy that loads and has no line that the
 * input wrote. */
#include <assert.h>
#include <string.h>

#include "policy/language/lexer.h"
#include "tools/shimgate/import/import.h"

static void check_keywords(struct arena *arena, const char *policy)
{
    struct lexer lexer = lexer_over(arena, policy, strlen(policy));
    while (lexer_next_line(&lexer)) {
        struct token keyword;
        bool found = lexer_next_word(&lexer, &keyword);
        const char *rest = lexer_rest(&lexer);
        assert(found);
        assert(
            is_one_of(keyword.plain,
                      "version mode on-miss ask-always approval-timeout allow ask deny deny-read "
                      "deny-write deny-variable deny-syntax exactly no-skip under except without "
                      "matching grant holding confine grant-all workspace require hide withhold "
                      "when-opened not-for if-allowed inherit "
                      "fed-by because example counterexample") ||
            (equal(keyword.plain, "include") && starts_with(rest, "@agents ")));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct import import = {.arena = &arena};
    import_file(&import, "input", (const char *)data, size);
    bool was_read = !import.error;
    const char *policy = import_finish(&import);
    /* Only a limit on the whole policy may stop a file that was read. */
    assert(policy || !was_read || strstr(import.error, "more than"));
    if (policy) {
        check_keywords(&arena, policy);
        for (const char *at = policy; *at; at++)
            assert((unsigned char)*at >= ' ' || *at == '\n');
    }
    arena_release(&arena);
    return 0;
}

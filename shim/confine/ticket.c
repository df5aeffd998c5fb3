#include "shim/confine/ticket.h"

#include "shim/confine/bpf.h"
#include "shim/confine/confiner.h"

enum {
    FIRST_QUESTION = 0x53475400, /* prctl(FIRST_QUESTION + n) fails with the nth piece */
    PIECES = 6,
    PIECE_BITS = 11,
    IS_PIECE = 1 << PIECE_BITS, /* above every real errno */
    ANSWERS = 5,
    ALLOW = ANSWERS + 2 * PIECES
};

long ticket_add(struct confiner *confiner)
{
    if (!confiner->wanted->needs_ticket || !confine_has_seccomp())
        return 0;
    uint64_t ticket = confiner->wanted->ticket;
#define ANSWER(n)                                                                                  \
    IF_EQUAL_ELSE(ANSWERS + 2 * (n), FIRST_QUESTION + (n), ANSWERS + 2 * (n) + 1,                  \
                  ANSWERS + 2 * (n) + 2),                                                          \
        RETURN(ANSWERS + 2 * (n) + 1,                                                              \
               ACTION_ERRNO | IS_PIECE | (uint32_t)(ticket >> (n)*PIECE_BITS) % IS_PIECE)
    /* By another architecture's numbers, the question passes this filter and earlier ones alike. */
    const struct filter_instruction instructions[] = {
        LOAD(0, CALL_NUMBER),
        IF_EQUAL_ELSE(1, SYS_prctl, 2, ALLOW),
        LOAD(2, CALL_ARCH),
        IF_EQUAL_ELSE(3, NATIVE_ARCH, 4, ALLOW),
        LOAD(4, FIRST_ARGUMENT),
        ANSWER(0),
        ANSWER(1),
        ANSWER(2),
        ANSWER(3),
        ANSWER(4),
        ANSWER(5),
        RETURN(ALLOW, ACTION_ALLOW),
    };
    return filter_install(confiner, instructions, COUNT_OF(instructions));
}

uint64_t ticket_read(void)
{
    uint64_t ticket = 0;
    for (unsigned n = 0; n < PIECES; n++) {
        long piece = -SYS(prctl, FIRST_QUESTION + n);
        if (piece < IS_PIECE)
            return 0;
        ticket |= (uint64_t)(piece - IS_PIECE) << n * PIECE_BITS;
    }
    return ticket;
}

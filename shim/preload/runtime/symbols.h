/* libc's functions, found with dlsym.
 *
 * dlsym takes the loader's lock, may allocate, and wipes the message that the program may be about
 * to ask dlerror for. So each use of a macro here leaves an entry in a table, which is filled in
 * before the program starts. A hook then only reads its entry. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

enum symbol_time {
    FOUND_AT_LOAD,
    FOUND_AT_FIRST_USE,
    FOUND_IN_SHELLS
};

struct symbol {
    char name[30];      /* in place, so that the loader has nothing to relocate */
    unsigned char time; /* a symbol_time */
    unsigned char tag;  /* the user's own */
} __attribute__((aligned(32)));

/* Adds an entry to the table, and room for one more address to a second table. The two are apart
 * so that all which a process writes as it loads fits on one page. */
#define SYMBOL(name, ...)                                                                          \
    ({                                                                                             \
        _Static_assert(sizeof(name) <= offsetof(struct symbol, time), "the name is too long");     \
        static const struct symbol in_table                                                        \
            __attribute__((section("symbols"))) = {name, __VA_ARGS__};                             \
        static void *room_for_address __attribute__((section("addresses"), used));                 \
        &in_table;                                                                                 \
    })

#define LINKER_MADE extern __attribute__((visibility("hidden")))
LINKER_MADE const struct symbol __start_symbols[], __stop_symbols[];
LINKER_MADE void *volatile __start_addresses[];

/* Holds NULL until the symbol has been found. */
__attribute__((always_inline)) static inline void *volatile *address_of(const struct symbol *symbol)
{
    return &__start_addresses[((uintptr_t)symbol - (uintptr_t)__start_symbols) / sizeof *symbol];
}

/* The definition that would have been called were this library not loaded, or NULL. If another
 * library's constructor calls a hook before the table is filled, dlsym is asked there and then. */
#define NEXT(name) ((__typeof__(&(name)))next_address(SYMBOL(#name, FOUND_AT_LOAD)))
void *next_address(const struct symbol *symbol);

/* Whether that would call malloc, as it does before glibc 2.34. */
bool look_up_allocates(void);

/* The same, found at its first use, which spares every other program the look-up. Only for a
 * function that itself locks and allocates. */
#define NEXT_LATE(name) ((__typeof__(&(name)))late_address(SYMBOL(#name, FOUND_AT_FIRST_USE)))
void *late_address(const struct symbol *symbol);

/* The next execve, or the kernel's own. It never asks dlsym, so it is safe after vfork.
 * libc's own type forbids the null argv that the kernel accepts. */
typedef int execve_function(const char *path, char *const *argv, char *const *envp);
execve_function *next_execve(void);

/* For a shell's hooks: the library function that the shell was bound to. Only shells look these
 * up, with find_bound_symbols. */
#define BOUND(name) ((__typeof__(&(name)))*address_of(SYMBOL(#name, FOUND_IN_SHELLS)))
void find_bound_symbols(void);

/* What the program itself exports under this name, or NULL. Only at load. */
void *program_symbol(const char *name);

/* Whether any object exports it. Only where locking and allocating are safe. */
bool symbol_is_loaded(const char *name);

/* The 36 of glibc 2.36; 0 under musl. */
unsigned glibc_minor(void);

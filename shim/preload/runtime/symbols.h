/* libc's functions, found with dlsym.
 *
 * dlsym takes the loader's lock, may allocate, and wipes the message that the program may be about
 * to ask dlerror for. So each use of a macro here leaves an entry in a table, which is filled in
 * before the program starts. A hook then only reads its entry. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

struct symbol {
    char name[23];     /* in place, so that loading neither relocates it nor touches another page */
    unsigned char tag; /* the user's own */
    void *volatile address;
} __attribute__((aligned(32)));

/* An entry of the named table. Its address is NULL until the table is filled. */
#define SYMBOL(table, name, ...)                                                                   \
    ({                                                                                             \
        _Static_assert(sizeof(name) <= offsetof(struct symbol, tag), "the name is too long");      \
        static struct symbol in_table __attribute__((section(table))) = {name, __VA_ARGS__};       \
        &in_table;                                                                                 \
    })

/* The definition that would have been called were this library not loaded, or NULL. If another
 * library's constructor calls a hook before the table is filled, dlsym is asked there and then. */
#define NEXT(name) ((__typeof__(&(name)))next_address(SYMBOL("next_symbols", #name)))
void *next_address(struct symbol *symbol);

/* Whether that would call malloc, as it does before glibc 2.34. */
bool look_up_allocates(void);

/* The same, found at its first use, which spares every other program the look-up. Only for a
 * function that itself locks and allocates. */
#define NEXT_LATE(name) ((__typeof__(&(name)))late_address(SYMBOL("late_symbols", #name)))
void *late_address(struct symbol *symbol);

/* The next execve, or the kernel's own. It never asks dlsym, so it is safe after vfork.
 * libc's own type forbids the null argv that the kernel accepts. */
typedef int execve_function(const char *path, char *const *argv, char *const *envp);
execve_function *next_execve(void);

/* For a shell's hooks: the library function that the shell was bound to. Only shells fill this
 * table, with find_bound_symbols. */
#define BOUND(name) ((__typeof__(&(name)))SYMBOL("bound_symbols", #name)->address)
void find_bound_symbols(void);

/* What the program itself exports under this name, or NULL. Only at load. */
void *program_symbol(const char *name);

/* The 36 of glibc 2.36; 0 under musl. */
unsigned glibc_minor(void);

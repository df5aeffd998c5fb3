/* What differs between x86-64 and aarch64: system call numbers, and a stopped
 * thread's registers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/user.h>

#if defined(__x86_64__)
enum {
    X32_EXECVE = 520,
    X32_EXECVEAT = 545,
    COMPAT_EXECVEAT = 358,
    COMPAT_SECCOMP = 354,
    CALL_INSTRUCTION_SIZE = 2
};
#define STACK_POINTER all.rsp
#define NEXT_INSTRUCTION all.rip
#define CALL_RESULT all.rax
#else
enum {
    X32_EXECVE = SYS_execve,
    X32_EXECVEAT = SYS_execveat,
    COMPAT_EXECVEAT = 387,
    COMPAT_SECCOMP = 383,
    CALL_INSTRUCTION_SIZE = 4
};
#define STACK_POINTER all.sp
#define NEXT_INSTRUCTION all.pc
#define CALL_RESULT all.regs[0]
#endif
enum {
    COMPAT_EXECVE = 11,
    COMPAT_PTRACE = 26,
    COMPAT_CLONE = 120,
    COMPAT_PRCTL = 172
};

/* The three macros above name members of this. */
struct registers {
    struct user_regs_struct all;
};

/* False also for a 32-bit ARM program, which is not supported. */
bool registers_read(int pid, struct registers *registers);
bool registers_write(int pid, const struct registers *registers);

unsigned registers_word_size(const struct registers *registers);

/* As a system call leaves them that has returned `result` to `next_instruction`. */
void registers_set_return(struct registers *registers, uint64_t next_instruction, long result);

/* Ready to make a call, given by its native number, with the instruction at `address`. */
void registers_set_call(struct registers *registers, uint64_t address, long number,
                        const uint64_t arguments[6]);

/* The instruction that makes a system call: CALL_INSTRUCTION_SIZE bytes. */
const char *registers_call_instruction(const struct registers *registers);

/* Having a stopped tracee make system calls, and leaving it as it was. Failure is -errno. */
#pragma once

#include "tools/keeper/tracee.h"

struct remote {
    struct tracee *tracee;
    int error; /* after the first failure of ptrace, every call fails */
    int memory;
    uint64_t instruction, signal_mask, scratch;
    size_t scratch_used;
    char replaced[CALL_INSTRUCTION_SIZE];
};

/* The tracee is just loaded, or stopped right after a call, and its registers have been read. */
struct remote remote_begin(struct tracee *tracee);
int remote_end(struct remote *remote);

long remote_call(struct remote *remote, long number, const uint64_t arguments[6]);
#define REMOTE_SYS(remote, name, ...) remote_call(remote, SYS_##name, (uint64_t[6]){__VA_ARGS__})

/* Copies bytes into the tracee until remote_end, and returns their address there. */
uint64_t remote_place(struct remote *remote, const void *bytes, size_t size);
void remote_fetch(struct remote *remote, uint64_t address, void *bytes, size_t size);

/* Chooses the words of a rule for something that ran. Results are policy text. */
#pragma once

#include "policy/judge/program.h"
#include "tools/shimgate/learn/proposal.h"

/* A resolved path, from the workspace or the home folder where it lies in one. */
const char *name_path(const struct judge *judge, const char *path);

/* NULL if no rule could match it. */
const char *name_program(const struct judge *judge, struct program *program);

/* Fills in `subcommand`, `undecided` and `is_client`, by what `known` says of programs. */
void name_subcommand(const struct judge *judge, const struct policy *known, struct program *program,
                     struct use *use);

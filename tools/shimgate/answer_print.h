/* Prints what `check` found, for people or as one line of JSON. */
#pragma once

#include "policy/base/text.h"
#include "tools/shimgate/dry_run.h"

/* In audit mode nothing is refused, so this is VERDICT_ALLOW whatever the decision says. */
enum verdict answer_verdict(const struct dry_run *dry_run, const struct answer *answer);

void answer_print(const struct dry_run *dry_run, const struct answer *answer);

/* The members of a JSON object, without its braces. */
void answer_add_json(struct text *json, const struct dry_run *dry_run, const struct answer *answer);

/* Inner: an agent that the model starts, and what any rule that says `grant agent` rests on. */
#pragma once

#include "policy/judge/chain.h"

/* Whether the program is granted `agent`, and is an agent in its own right that a model may have
 * asked for. It is first judged as the command that it is. */
bool starts_sub_agent(const struct judge *judge, const struct decision *decision);

/* Whether the model names an agent that only a preset's `rule` for its folder allows. As a confined
 * command it would not reach its model, whereas a refusal leads to the rule that it needs. */
bool is_agent_in_vain(const struct judge *judge, const struct statement *rule,
                      const struct decision *decision);

void become_sub_agent(const struct judge *judge, const struct command *command,
                      const struct chain *chain, struct decision *decision);

/* For each further program that is part of a sub-agent, after become_agent. */
void stay_sub_agent(const struct judge *judge, const struct command *command,
                    const struct chain *chain, struct decision *decision);

/* Refuses a program that commands can write, if it or its package has changed in this session. */
void refuse_changed_agent(const struct judge *judge, const struct chain *chain,
                          struct decision *decision);

#include "policy/judge/judge.h"

#include <string.h>

#include "policy/base/text.h"
#include "policy/judge/chain.h"
#include "policy/judge/rules.h"
#include "policy/judge/wrapper.h"
#include "policy/shell/invocation.h"

struct command command_from_argv(struct arena *arena, const char *path, char *const *argv,
                                 char *const *envp)
{
    size_t count = vector_length(argv);
    struct shell_word *words = ARENA_NEW(arena, struct shell_word, count + 1);
    for (size_t i = 0; i < count; i++)
        words[i] = literal_word(argv[i]);
    return (struct command){path, words, count, .envp = envp};
}

static void start_lineage(const struct judge *judge, struct decision *decision)
{
    const struct lineage *caller = judge->caller;
    const struct unit *unit = policy_unit(&judge->policy);
    struct lineage *child = &decision->child;
    *child = *caller;
    child->role = ROLE_COMMAND;
    child->flags &= LINEAGE_BENEATH_PROGRAM;
    child->wrapper = 0;
    child->grants = *lineage_passed_on(caller);
    child->grants.flags &= ~(uint64_t)GRANT_AGENT;
    grants_merge(&child->grants, &unit->for_all);
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        decision->limits[i] = unit->settings[SETTING_LIMITS + i];
    decision->isolate = unit->settings[SETTING_ISOLATE];
}

static void refuse_unlisted(const struct judge *judge, struct program *program,
                            const struct permission *permission, struct decision *decision)
{
    const struct call *call = program_call(program);
    const char *name = program->trusted || !call->path ? call->names[0].text : call->path;
    bool asks = policy_setting(&judge->policy, SETTING_ON_MISS_ASK);
    if (!decision_raise(decision, asks ? VERDICT_ASK : VERDICT_DENY,
                        asks ? REASON_NEEDS_APPROVAL : REASON_NOT_ALLOWED, NULL, name))
        return;
    decision->advice = permission->near_miss;
    if (!program->trusted && !decision->advice)
        decision->advice = "It lies outside the trusted directories, so only a rule with its path "
                           "can allow it. Use an installed program, or ask the user for that rule.";
}

/* Whether the policy's allow rules have no say over this link of the chain. */
static bool is_exempt(const struct judge *judge, const struct command *command,
                      const struct chain *chain, size_t link)
{
    const struct program *program = chain->programs[link];
    bool vouched = link ? chain->programs[link - 1]->trusted
                        : (judge->caller->flags & LINEAGE_VOUCHED) && program->trusted;
    return vouched || program->needs_no_rule || command->builtin ||
           (chain->ends_in_env && link + 1 == chain->count) ||
           policy_setting(&judge->policy, SETTING_MODE) == MODE_FULL;
}

static void apply_allowlist(const struct judge *judge, const struct command *command,
                            const struct chain *chain, struct permission *permissions,
                            struct decision *decision)
{
    for (size_t link = 0; link < chain->count; link++) {
        if (is_exempt(judge, command, chain, link) || permissions[link].allowed == YES)
            continue;
        if (permissions[link].allowed == MAYBE)
            decision_defer(decision, "its arguments");
        else
            refuse_unlisted(judge, chain->programs[link], &permissions[link], decision);
    }
}

static const char *installation_of(struct arena *arena, const char *path)
{
    static const char modules[] = "/node_modules/";
    const char *at = strstr(path, modules);
    return at ? arena_copy(arena, path, (size_t)(at - path) + strlen(modules) - 1)
              : path_folder(arena, path);
}

/* The script in "node agent.js", which says more of the agent than its interpreter does. */
static struct program *script_operand(const struct judge *judge, const struct call *call)
{
    const struct clause *category = call_clause(call, CLAUSE_CATEGORY);
    if (!category || !equal(word_text(follow(&category->words)), "interpreter"))
        return NULL;
    size_t at = 0;
    while (at < call->count && starts_with(call->words[at].text, "--") &&
           strchr(call->words[at].text, '='))
        at++;
    if (at == call->count || *call->words[at].text == '-')
        return NULL;
    struct judge lenient = *judge;
    lenient.assume_installed = true;
    const char *path = call->words[at].text;
    return program_identify(&lenient, &(struct command){path, &call->words[at], 1, NULL, false});
}

static void become_agent(const struct judge *judge, const struct command *command,
                         const struct chain *chain, bool launching, struct decision *decision)
{
    struct program *last = chain_last(chain), *script = script_operand(judge, program_call(last));
    struct lineage *child = &decision->child;
    const struct call *call = program_call(last);
    /* After "#!/usr/bin/env bash", the shell that reads the script is a separate exec. */
    bool reads_script = last->is_shell && shell_invocation(call->words, call->count).script;
    launching = chain->count > 1 ? last->is_shell || chain->ends_in_env
                                 : launching && (call->wraps || reads_script);
    child->role = launching ? ROLE_LAUNCHER : ROLE_AGENT;
    child->flags &= ~(unsigned)LINEAGE_BENEATH_PROGRAM;
    child->baseline = variable_baseline(judge, command->envp);
    /* A helper that stands in for the agent, such as its sandbox, does not become $AGENT. */
    if (judge->caller->role != ROLE_AGENT || is_packaged(last->calls->path, child->agent_root))
        child->agent = last->calls->path;
    const char *installed = (script ? script : chain->programs[0])->calls->path;
    if (installed && (judge->caller->role != ROLE_AGENT || !child->agent_root))
        child->agent_root = installation_of(judge->arena, installed);
    if (script)
        collect_marks(judge, script->calls, &child->marks);
    memset(decision->limits, 0, sizeof decision->limits);
    decision->isolate = false;
}

/* A helper such as the JVM's lies in a system folder that is on no PATH. */
static bool is_installed(const struct judge *judge, const struct program *program)
{
    const char *path = program->calls->path;
    return program->trusted || ((path_beneath(path, "/usr") || path_beneath(path, "/opt")) &&
                                !path_beneath(path, judge->session->workspace));
}

static void describe_child(const struct judge *judge, const struct chain *chain, bool loads_code,
                           struct decision *decision)
{
    struct program *last = chain_last(chain);
    const struct clause *wraps = program_call(last)->wraps;
    struct lineage *child = &decision->child;
    bool passes_on =
        last->is_shell || chain->ends_in_env || (wraps && (wraps->value & WRAPS_PLAIN));
    /* Only where the library will be there to confine what it starts. */
    bool watched = last->file.kind == EXECUTABLE_DYNAMIC && !last->file.privileged &&
                   (last->is_shell ? last->needs_no_rule
                                   : is_installed(judge, last) &&
                                         (last->call_count == 1 || last->is_system_shell));
    child->dialect = last->dialect;
    child->flags |= last->is_shell ? LINEAGE_SHELL : 0;
    child->flags |= passes_on && watched && !loads_code ? LINEAGE_TRANSPARENT : 0;
    child->flags |= !passes_on || chain->count > 1 ? LINEAGE_BENEATH_PROGRAM : 0;
    if (chain->ends_in_env && chain->programs[chain->count - 2]->trusted)
        child->flags |= LINEAGE_VOUCHED;
    slots_merge(&child->marks, &decision->own_marks);
}

/* The steps that every command and the first process share. */
static struct decision *begin(const struct judge *judge, const struct command *command,
                              struct chain *chain, struct permission *permissions)
{
    struct decision *decision = ARENA_NEW(judge->arena, struct decision, 1);
    *chain = chain_of(judge, command);
    decision->error = chain->error;
    if (chain->error)
        return decision;
    decision->path = chain->programs[0]->file.place.path;
    decision->loaded = chain_last(chain)->file;
    decision->started = chain->through_loader ? chain->loader : decision->loaded;
    decision->is_script = chain->count > 1;
    decision->through_loader = chain->through_loader;
    decision->call = program_call(chain_last(chain));
    decision->subject = program_call(chain->programs[0]);
    decision->through_env = chain->ends_in_env;
    start_lineage(judge, decision);
    for (size_t link = 0; link < chain->count; link++) {
        const struct program *program = chain->programs[link];
        for (size_t i = 0; i < program->call_count; i++) {
            apply_permitting_rules(judge, &program->calls[i], &permissions[link], decision);
            collect_marks(judge, &program->calls[i], &decision->own_marks);
        }
    }
    if (decision->verdict == VERDICT_ALLOW)
        decision->rule = permissions[0].rule;
    return decision;
}

static void apply_denials(const struct judge *judge, const struct command *command,
                          const struct chain *chain, struct decision *decision)
{
    for (size_t link = 0; link < chain->count; link++)
        for (size_t i = 0; i < chain->programs[link]->call_count; i++)
            apply_denying_rules(judge, &chain->programs[link]->calls[i], decision);
    if (!command->builtin)
        apply_file_rules(judge, program_call(chain->programs[0]), decision);
    if (chain->loader_option)
        decision_raise(decision, VERDICT_DENY, REASON_ENVIRONMENT, NULL, chain->loader_option);
}

static void apply_settings(const struct judge *judge, const struct command *command,
                           const struct chain *chain, struct decision *decision)
{
    const struct call *call = decision->call;
    bool transparent = (decision->child.flags & LINEAGE_TRANSPARENT) && chain->count == 1;
    bool housekeeping = decision->rule && statement_clause(decision->rule, CLAUSE_FROM);
    if (policy_setting(&judge->policy, SETTING_ASK_ALWAYS) && !transparent && !housekeeping &&
        !command->builtin && !(judge->caller->flags & LINEAGE_BENEATH_PROGRAM))
        decision_raise(decision, VERDICT_ASK, REASON_NEEDS_APPROVAL, NULL, NULL);
    if (policy_setting(&judge->policy, SETTING_MODE) != MODE_DENY)
        return;
    /* A shell refuses its own string, and so gets the message to the model. */
    if (transparent && (decision->child.flags & LINEAGE_SHELL) &&
        shell_invocation(call->words, call->count).string)
        return;
    if (decision_raise(decision, VERDICT_DENY, REASON_NOT_ALLOWED, NULL, NULL))
        decision->advice = decision_in_mode_deny(judge->arena)->advice;
}

struct decision *judge_command(const struct judge *judge, const struct command *command)
{
    struct chain chain;
    struct permission permissions[LONGEST_CHAIN] = {0};
    struct decision *decision = begin(judge, command, &chain, permissions);
    if (decision->error)
        return decision;
    bool launching = judge->caller->role == ROLE_LAUNCHER && judge->in_place;
    bool relaunch =
        judge->caller->role == ROLE_AGENT && (decision->child.grants.flags & GRANT_AGENT);
    if (launching || relaunch) {
        describe_child(judge, &chain, false, decision);
        become_agent(judge, command, &chain, launching, decision);
        apply_denials(judge, command, &chain, decision);
        apply_approved_rules(judge, decision);
        return decision;
    }
    apply_denials(judge, command, &chain, decision);
    bool loads_code = false;
    for (size_t link = 0; link < chain.count && !command->builtin; link++)
        loads_code |= apply_variable_rules(judge, program_call(chain.programs[link]), command->envp,
                                           decision);
    describe_child(judge, &chain, loads_code, decision);
    /* What the agent sets for its shell is its own doing, as Claude Code's settings for git are. */
    if (judge->caller->role == ROLE_AGENT && !(judge->caller->flags & LINEAGE_SHELL) &&
        !judge->from_text && (decision->child.flags & LINEAGE_SHELL) && !loads_code)
        decision->child.baseline = variable_baseline(judge, command->envp);
    if (judge->caller->role == ROLE_AGENT)
        wrapper_choose(judge, decision);
    apply_settings(judge, command, &chain, decision);
    apply_allowlist(judge, command, &chain, permissions, decision);
    apply_approved_rules(judge, decision);
    return decision;
}

static bool is_named_agent(const struct judge *judge, const struct program *program)
{
    for (size_t i = 0; program && i < program->calls->candidates.count; i++) {
        const struct statement *statement = program->calls->candidates.statements[i];
        if (statement->kind == STATEMENT_AGENT &&
            clause_names(judge, statement->clauses, program->calls, NAME_TRUSTED))
            return true;
    }
    return false;
}

struct decision *judge_first_process(const struct judge *judge, const struct command *command)
{
    struct chain chain;
    struct permission permissions[LONGEST_CHAIN] = {0};
    struct decision *decision = begin(judge, command, &chain, permissions);
    if (decision->error)
        return decision;
    /* Nobody vouches for a first process, so a policy that must name its agent may name none. */
    bool must_be_named = policy_setting(&judge->policy, SETTING_NAMES_AGENT) ||
                         policy_setting(&judge->policy, SETTING_LOCKED);
    if (must_be_named && !is_named_agent(judge, chain.programs[0]) &&
        !is_named_agent(judge, script_operand(judge, decision->call)))
        return judge_command(judge, command);
    decision->verdict = VERDICT_ALLOW;
    decision->reason = REASON_ALLOWED;
    decision->rule = NULL;
    describe_child(judge, &chain, false, decision);
    become_agent(judge, command, &chain, false, decision);
    return decision;
}

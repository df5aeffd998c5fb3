shimgate(1)

# NAME

shimgate - guard the commands that an AI agent runs

# SYNOPSIS

*shimgate* _COMMAND_ [_OPTION_...]++
*shimgate* *--help* | *--version*++
*LD_PRELOAD=*_PREFIX_*/lib/shimgate/libshimgate.so* _AGENT_

# DESCRIPTION

The library is preloaded into an unmodified agent. It judges every program that
the agent and its descendants start, blocks process substitution and /dev/tcp in
shells, and records each decision for *shimlog*(1). *shimgate* starts agents
under it, and writes and checks policies.

A refusal is one line on standard error that starts with "shimgate:". A refused
shell string exits 126, and a refused exec fails with EACCES. When *shimgate run*
ends on a terminal, it says how many calls ran, what was refused and how many
files changed.

The hooks and MCP servers that the user's own settings name keep their files and
their network. *shimgate doctor* _AGENT_ lists them, with what each will get.

The state of the workspace before each call and each of the agent's own edits is
saved. *shimgate diff* shows what changed, and *shimgate undo* takes it back.

# COMMANDS

; COMMANDS

# ENVIRONMENT

A locked system policy ignores all of these.

*SHIMGATE_POLICY*, *SHIMGATE_LOG*, *SHIMGATE_WORKSPACE*
	The defaults for *--policy*, *--log* and *--workspace*. The library heeds
	them too.

*SHIMGATE_LABELS*
	Labels for the session's first record, as NAME=value,NAME=value.

*SHIMGATE_LOG_SIZE*
	The size of a new ring, such as 64M.

# FILES

_~/.config/shimgate/policy_, _/etc/shimgate/policy_
	The user's policy and the system's. With neither, a built-in one applies.

_~/.config/shimgate/workspaces/_
	Each workspace's own rules, and whether its project's policy is trusted.

_.shimgate.policy_
	A project's policy, in the workspace. It counts only after *shimgate trust*.

_~/.local/state/shimgate/ring_
	The log.

_~/.local/state/shimgate/ring.d/checkpoints/_
	The checkpoints of each workspace.

_PREFIX/share/doc/shimgate/_
	The manual and the examples.

# SEE ALSO

*shimgate-policy*(5), *shimlog*(1)

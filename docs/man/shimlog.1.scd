shimlog(1)

# NAME

shimlog - show what shimgate decided

# DESCRIPTION

; OPTIONS

# COMMANDS

; COMMANDS

# EXIT STATUS

0 on success, 1 if the log is damaged or altered, 2 on any other error, and 3 if *--fail-on-match* found a match.

# ENVIRONMENT

*SHIMGATE_LOG*
	The default for *--log*.

*NO_COLOR*
	Turns colour off.

# SEE ALSO

*shimgate*(1), *shimgate-policy*(5), _PREFIX/share/doc/shimgate/log.md_

# shellcheck shell=bash
# Completes shimgate and shimlog from their own --help, so it cannot fall behind them.

_shimgate_names() {
    "$@" 2>/dev/null | sed -n 's/^ *\(@\{0,1\}[a-z][a-z-]*\)   *[A-Za-z].*/\1/p'
}

_shimgate_options() {
    "$@" --help 2>/dev/null | sed '/^Example/,/^$/d' | grep -oE -- '--[a-z][a-z-]*'
}

_shimgate() {
    local tool=$1 word=$2 previous=$3 command=() choices=''
    [[ $COMP_CWORD -gt 1 && ${COMP_WORDS[1]} != -* ]] && command=("${COMP_WORDS[1]}")
    if [[ $previous == -- ]]; then
        choices=$(compgen -c -- "$word")
    elif [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1} " == *' -- '* ]]; then
        choices=''
    elif [[ $word == -* ]]; then
        choices="--help $(_shimgate_options "$tool" "${command[@]}")"
    elif [[ $COMP_CWORD == 1 ]]; then
        choices=$(_shimgate_names "$tool" --help)
    elif [[ $previous == doctor ]]; then
        choices=$(compgen -c -- "$word")
    elif [[ $previous == preset ]]; then
        choices=$(_shimgate_names "$tool" preset | tr -d @)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}

complete -o default -F _shimgate shimgate shimlog

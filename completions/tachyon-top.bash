# Completion of tachyon-top for bash. The options are read from the program's own help.
# shellcheck shell=bash

_tachyon_top_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_tachyon_top_files() {
    compopt -o filenames 2>/dev/null
    _tachyon_top_offer -f -- "$1"
}

_tachyon_top_pids() {
    "$program" </dev/null 2>/dev/null | awk 'NR > 1 { print $1 }'
}

# Sets the caller's `command` and `operands`, and its `option` if that one still needs its value.
_tachyon_top_scan() {
    local word valued
    valued=$("$program" --help | sed -nE 's/^  ((-.), )?(--[a-z-]+) [A-Z].*/ \2 \3 /p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == = ]]; then # bash splits --mode=cpu into three words
            continue
        elif [[ $option ]]; then
            option=
        elif [[ $command$word == dump-l ]]; then # elsewhere it is --limit
            continue
        elif [[ $word == -* && $valued == *" $word "* ]]; then
            option=$word
        elif [[ ! $command$operands && $word =~ ^(attach|run|dump|replay)$ ]]; then
            command=$word
        elif [[ $word != -* || $word == -- ]]; then
            operands+=" $word"
        fi
    done
}

_tachyon_top() {
    local program=${1/#\~/$HOME} current=${2#=} command='' option='' operands='' words=''
    COMPREPLY=()
    _tachyon_top_scan
    if [[ $command$operands == 'run --' || $option == --python ]]; then
        _tachyon_top_offer -c -- "$current"
    elif [[ $command == run && $operands ]]; then
        _tachyon_top_files "$current"
    elif [[ $option ]]; then
        case $option in
        --capture) words='auto kernel preempt passive stop' ;;
        -p | --pid) words=$(_tachyon_top_pids) ;;
        --mode) words='wall cpu gil exception' ;;
        --async-mode) words='running all' ;;
        --compression) words='auto zstd none' ;;
        --sort) words='nsamples tottime cumtime sample-pct cumul-pct nsamples-cumul name' ;;
        -o | --output | --stats | --diff-flamegraph) _tachyon_top_files "$current" ;;
        esac
    elif [[ $current == -* ]]; then
        words=$("$program" "${command:-attach}" --help |
            sed -nE 's/^  ((-.), )?(--[a-z-]+).*/\2 \3/p')
    elif [[ $command == run || $command == replay ]]; then
        _tachyon_top_files "$current"
    elif [[ ! $operands ]]; then
        words=$(_tachyon_top_pids)
        [[ $command ]] || words+=' attach run dump replay'
    fi
    _tachyon_top_offer -W "$words" -- "$current"
    return 0
}

complete -F _tachyon_top tachyon-top

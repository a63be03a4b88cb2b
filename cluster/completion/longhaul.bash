# shellcheck shell=bash
# Completion for bash. The program says what can come next; where it says nothing, files are offered.

_longhaul() {
    local word words=()
    # bash splits --flag=value into three words.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" --complete "${words[@]}" "$2" 2>/dev/null </dev/null | cut -f 1)
}

complete -o default -o bashdefault -F _longhaul longhaul

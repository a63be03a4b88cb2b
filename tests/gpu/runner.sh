# shellcheck shell=bash disable=SC2154
# Runs commands under time limits, logs them, and keeps the rows of the table. cluster/gpu-check sets `work`,
# `log`, `started` and `deadline`.

# row NAME MEASURED TARGET VERDICT
row() {
    printf '%s\t%s\t%s\t%s\n' "${1:--}" "${2:--}" "${3:--}" "$4" | tee -a "$work/rows" "$log" | show_progress
}

show_progress() {
    local name measured verdict
    while IFS=$'\t' read -r name measured _ verdict; do
        printf '%4d s  %-7s%s: %s\n' $((SECONDS - started)) "$verdict" "$name" "$measured" >&2
    done
}

# limited SECONDS COMMAND...: leaves the command's output in $work/output, and in `said` its last line, or on
# failure the cause.
limited() {
    local limit=$(($1 < deadline - SECONDS ? $1 : deadline - SECONDS)) start=$SECONDS status=0
    : >"$work/output"
    local command="${*:2}"
    printf '\n$ %s\n' "${command#"env LD_LIBRARY_PATH=$libraries "}" >>"$log"
    if ((limit <= 0)); then
        said="not run: the time is up (--seconds)"
        return 124
    fi
    # In the background, so that a signal to this script is acted on at once.
    timeout --kill-after 5 "$limit" "${@:2}" </dev/null >"$work/output" 2>"$work/errors" &
    running=$!
    wait "$running" 2>>"$log" || status=$?
    running=
    # The program's tables of scores, which mean nothing for these models, would bury the rest.
    { cat "$work/errors" && grep -avE '^  | on custom: |^$' "$work/output"; } >>"$log"
    echo "[status $status after $((SECONDS - start)) s]" >>"$log"
    if ((status == 0)); then
        said=$(last_line "$work/output")
    elif ((status == 124 || SECONDS - start >= limit)); then
        said="stopped after $limit s"
    elif ((status > 128 && status <= 192)); then
        said="ended by signal $((status - 128))"
    else
        said=$(last_line "$work/output" "$work/errors")
        said=${said:-exit status $status}
    fi
    return $status
}

# The program's own message wins over whatever mpirun adds after it, and a failed sample's over the count.
last_line() {
    {
        grep -ah '[[:alnum:]]' "$@"
        sed -n -e 's/^longhaul: //p' -e 's/^  task .*, policy //p' -e 's/^  task [^:]*: //p' "$@"
    } | tail -n 1 | tr -c '[:print:]\n' ' '
}

# As `limited`, for our programs. Only they get our libraries.
ours() {
    limited "$1" env "LD_LIBRARY_PATH=$libraries" "${@:2}"
}

# check NAME TARGET COMMAND...: a row for a command that sets `said`.
check() {
    local verdict=ok
    "${@:3}" || verdict=FAIL
    row "$1" "$said" "$2" $verdict
}

# Causes are cut to fit; the logs have them whole.
print_table() {
    local name measured target verdict
    while IFS=$'\t' read -r name measured target verdict; do
        ((${#measured} <= 66)) || measured=${measured:0:63}...
        printf '%-34s %-66s %-16s %s\n' "$name" "$measured" "$target" "$verdict"
    done < <(printf 'step or race\tmeasured\ttarget\tverdict\n' | cat - "$work/rows")
}

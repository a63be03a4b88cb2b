# shellcheck shell=bash
# What every batch script starts with: the program, stopping on a signal, and requeueing.
set -uo pipefail

say() {
    printf '%(%F %T)T longhaul: %s\n' -1 "$*" >&2
}

refuse() {
    say "$@"
    exit 2
}

# need_count NAME VALUE
need_count() {
    [[ $2 =~ ^(0|[1-9][0-9]{0,8})$ ]] || refuse "$1 is \"$2\": expected a whole number"
}

# Subshells lose their traps, so they call this again.
catch_signals() {
    trap 'stop_signal=USR1' USR1
    trap 'stop_signal=TERM' TERM
}

# A signal ends this early. Waiting for the real child instead would miss one that came just before.
pause() {
    sleep 0.5 &
    wait $!
}

any_running() {
    local pid
    for pid; do
        kill -0 "$pid" 2>/dev/null && return
    done
    return 1
}

# stop PID...: uses SIGUSR1, which both launchers pass on. On SIGTERM they kill their ranks.
stop() {
    local deadline=$((SECONDS + stop_seconds))
    kill -USR1 "$@" 2>/dev/null
    while any_running "$@" && ((SECONDS < deadline)); do pause; done
    ! any_running "$@" || kill -KILL "$@" 2>/dev/null
}

# attend COMMAND...: runs it until it ends or a signal comes, and returns its status. A function must end in exec.
attend() {
    "$@" </dev/null &
    local pid=$!
    while [[ ! $stop_signal ]] && any_running $pid; do pause; done
    stop $pid
    wait $pid
}

# job_field NAME: a field of `squeue --Format` for this job, or for this task of an array.
job_field() {
    SLURM_TIME_FORMAT=%F squeue --noheader --states=all --jobs="$job_id" --Format="$1:"
}

# Slurm sends SIGTERM for scancel too, and in a preemption's grace time only to the steps, so ask it why.
interruption() {
    if [[ $stop_signal == USR1 || $(job_field Reason) == TimeLimit ]]; then
        echo "out of time"
    elif [[ $(job_field PreemptTime) == [0-9]* ]]; then
        echo preempted
    fi
}

# finish STATUS: ends the script, and requeues a job that was interrupted before its work was done.
finish() {
    local reason restarts=${SLURM_RESTART_COUNT:-0}
    (($1 == 0 || $1 == 2)) && exit "$1"
    reason=$(interruption)
    if [[ ! $reason ]]; then
        say "ended with status $1; finished results are kept"
    elif ((restarts >= most_requeues)); then
        say "$reason, and already requeued $restarts times (LONGHAUL_REQUEUES); submit it again to go on"
    else
        say "$reason; requeueing"
        scontrol requeue "$job_id" || say "Slurm did not take the request; unless it requeues the job itself, submit it again"
    fi
    exit "$1"
}

stop_signal=''
catch_signals
# One task of an array has the id of the whole array, which would name them all.
job_id=${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
job_id=${job_id:-$SLURM_JOB_ID}

stop_seconds=30 # twice this must fit in the warning that the scripts ask for with --signal
most_requeues=${LONGHAUL_REQUEUES:-100}
need_count LONGHAUL_REQUEUES "$most_requeues"

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
longhaul=${scripts%/*/*}/build/longhaul
[[ $scripts != */share/longhaul/cluster/slurm || -x $longhaul ]] || longhaul=${scripts%/share/*}/bin/longhaul
[[ -x $longhaul ]] || longhaul=longhaul
longhaul=$(command -v "${LONGHAUL_PROGRAM:-$longhaul}") ||
    refuse "cannot find ${LONGHAUL_PROGRAM:-the program}: build or install longhaul, or set LONGHAUL_PROGRAM"

for argument; do
    [[ $argument != --fresh ]] || refuse "--fresh would start over at every requeue; choose a new folder"
done

# shellcheck source=cluster/slurm/launch.sh
source "$scripts/launch.sh"
# shellcheck source=cluster/slurm/service.sh
source "$scripts/service.sh"

#!/usr/bin/env bash
# sbatch [OPTION...] elastic.sbatch DIR JOB [FLAG...] runs a job with a coordinator and an MPI job for each group,
# and restarts those that die.
#SBATCH --job-name=longhaul-elastic
#SBATCH --no-kill
#SBATCH --requeue --open-mode=append --signal=B:USR1@120

# sbatch runs a copy of this file. The command line says where the original is.
submitted=$(squeue --noheader --jobs="${SLURM_JOB_ID:?start this script with sbatch}" --format=%o)
# shellcheck source=cluster/slurm/longhaul.sh
source "${LONGHAUL_SCRIPTS:-$(dirname "${submitted%%.sbatch*}")}/longhaul.sh" ||
    { echo "set LONGHAUL_SCRIPTS to the folder of longhaul.sh" >&2 && exit 2; }

read_arguments "$@"
read_allocation
divide_allocation "${tp:=1}"

# Checking a large job takes a while, and groups that found the queue empty would leave.
submit=("$longhaul" submit "$service" "${job_arguments[@]}" "${shared_flags[@]}")
attend "${submit[@]}" || finish $?

keep_coordinator &
coordinator=$!
keep_groups &
workers=$!
"${submit[@]}" --wait &
submission=$!
while [[ ! $stop_signal ]] && any_running $coordinator && any_running $workers && any_running $submission; do pause; done

# The groups leave first, so that the coordinator takes their last results.
stop $workers
stop $coordinator $submission
wait $submission
status=$?
if ((status > 2)); then # it was stopped, so the job is unfinished
    status=1
    for part in $coordinator $workers; do
        wait "$part"
        (($? != 2)) || status=2
    done
fi
finish $status

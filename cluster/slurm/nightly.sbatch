#!/usr/bin/env bash
# sbatch [OPTION...] nightly.sbatch DIR JOB [FLAG...] runs a job as one MPI job, into DIR/YYYY-MM-DD.
# It then updates the dashboard, and exits with the status of its check.
#SBATCH --job-name=longhaul-nightly
#SBATCH --requeue --open-mode=append --signal=B:USR1@120

# sbatch runs a copy of this file. The command line says where the original is.
submitted=$(squeue --noheader --jobs="${SLURM_JOB_ID:?start this script with sbatch}" --format=%o)
# shellcheck source=cluster/slurm/longhaul.sh
source "${LONGHAUL_SCRIPTS:-$(dirname "${submitted%%.sbatch*}")}/longhaul.sh" ||
    { echo "set LONGHAUL_SCRIPTS to the folder of longhaul.sh" >&2 && exit 2; }

[[ $# -ge 2 && $1 != -* ]] || refuse "expected a folder for the nights, and then the job"
for argument; do
    [[ ${argument%%=*} != --out ]] || refuse "--out is chosen by the night"
done
read_allocation

# The night is the day on which the job could first have started, however long it then waited. A requeue resets
# that, so the first start writes it down.
record=$1/.nights/$job_id
if ((${SLURM_RESTART_COUNT:-0} == 0)) || [[ ! -s $record ]]; then
    mkdir -p "$1/.nights" && job_field EligibleTime >"$record.new" && sync "$record.new" && mv "$record.new" "$record"
fi || refuse "cannot write $record"
night=$(<"$record")
[[ $night =~ ^[0-9]{4}-[0-9]{2}-[0-9]{2}$ ]] || refuse "$record holds \"$night\": expected a date"

run_job "${@:2}" --out "$1/$night" --tag "night=$night"
status=$?
if ((status != 0 && status != 2)) && [[ $stop_signal || $(interruption) ]]; then
    finish $status
fi

# A job that was refused leaves no folder for the check to fail on.
"$longhaul" dashboard "$1" --out "${LONGHAUL_SITE:-$1/site}" --check ${LONGHAUL_MAX_AGE:+--max-age "$LONGHAUL_MAX_AGE"} || exit
exit $status

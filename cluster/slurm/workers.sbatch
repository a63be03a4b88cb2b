#!/usr/bin/env bash
# sbatch --array=1-N [OPTION...] workers.sbatch DIR [FLAG...] adds groups to a service, until it has no work for them.
#SBATCH --job-name=longhaul-workers
#SBATCH --requeue --open-mode=append --signal=B:USR1@120

# sbatch runs a copy of this file. The command line says where the original is.
submitted=$(squeue --noheader --jobs="${SLURM_JOB_ID:?start this script with sbatch}" --format=%o)
# shellcheck source=cluster/slurm/longhaul.sh
source "${LONGHAUL_SCRIPTS:-$(dirname "${submitted%%.sbatch*}")}/longhaul.sh" ||
    { echo "set LONGHAUL_SCRIPTS to the folder of longhaul.sh" >&2 && exit 2; }

read_arguments "$@"
work_flags+=("${serve_flags[@]}" "${job_arguments[@]}") # `work` refuses what is not its own
read_allocation
divide_allocation "${tp:=$task_count}"
keep_groups
finish_endless $?

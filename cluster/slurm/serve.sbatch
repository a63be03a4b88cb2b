#!/usr/bin/env bash
# sbatch [OPTION...] serve.sbatch DIR [FLAG...] runs a service's coordinator until it is cancelled.
#SBATCH --job-name=longhaul-serve
#SBATCH --requeue --open-mode=append --signal=B:USR1@120

# sbatch runs a copy of this file. The command line says where the original is.
submitted=$(squeue --noheader --jobs="${SLURM_JOB_ID:?start this script with sbatch}" --format=%o)
# shellcheck source=cluster/slurm/longhaul.sh
source "${LONGHAUL_SCRIPTS:-$(dirname "${submitted%%.sbatch*}")}/longhaul.sh" ||
    { echo "set LONGHAUL_SCRIPTS to the folder of longhaul.sh" >&2 && exit 2; }

read_arguments "$@"
serve_flags=("${@:2}")
keep_coordinator
finish_endless $?

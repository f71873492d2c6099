#!/bin/bash
# Runs a sweep as a Slurm job array. Each task takes its share of the points, and the last to
# finish writes DIR/results.csv and prints the summary. DIR must be on a file system that all share.
#
#   sbatch [--array=0-63] [--cpus-per-task=16] tools/sweep.sbatch SWEEP -o DIR
#
# Submit it again to resume. TPUSIM names the program, which is build/tpusim by default.
#
#SBATCH --job-name=tpusim-sweep
#SBATCH --array=0-7
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=1
#SBATCH --time=1:00:00
#SBATCH --output=tpusim-sweep-%A_%a.log
set -euo pipefail

# Slurm runs a copy of this script, so its own path does not lead to the program.
program=${TPUSIM:-build/tpusim}
if ! command -v -- "$program" >/dev/null; then
  echo "There is no program '$program'. Submit from the project's root, or set TPUSIM." >&2
  exit 2
fi
exec "$program" sweep "$@" -j "${SLURM_CPUS_PER_TASK:-1}"

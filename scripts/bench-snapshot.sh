#!/bin/bash
# bench-snapshot.sh HPCDIAG [RANKS]   Time `snapshot` against eu-stack on the ranks of a hung MPI job.
# Needs Open MPI, elfutils and jq. Prints the median of five runs: wall and CPU seconds, and their ratios.
set -euo pipefail
hpcdiag=$(realpath "$1") ranks=${2:-32}
source=$(realpath "$(dirname "$0")/../tests/cluster/relax.c")
folder=$(mktemp -d)
cd "$folder"
mpicc.openmpi -g "$source" -o relax
mkfifo forcing.pipe
# Waiting ranks spin, and are told to give way to whatever else has work.
mpirun.openmpi --allow-run-as-root --oversubscribe --mca mpi_yield_when_idle 1 \
    -n "$ranks" ./relax straggler >/dev/null &
launcher=$!
trap 'kill $launcher; wait; rm -r "$folder"' EXIT
until [ -e under-way ]; do kill -0 $launcher; sleep 0.2; done
sleep 2
mapfile -t pids < <(pgrep -P $launcher)

ours() { "$hpcdiag" snapshot "${pids[@]}" --format json >ours.json; }
theirs() { for pid in "${pids[@]}"; do DEBUGINFOD_URLS='' eu-stack -s -i -p "$pid"; done >theirs.txt; }
median() { cut -d' ' -f"$2" "$1" | sort -n | sed -n 3p; }

TIMEFORMAT='%R %U %S'
for _ in 1 2 3 4 5; do
    for tool in ours theirs; do
        { time "$tool" 2>/dev/null; } 2>&1 | awk '{ print $1, $2 + $3 }' >>"$tool.times"
    done
done
jq -e --argjson ranks "$ranks" --argjson threads "$(grep -c '^TID' theirs.txt)" '
    .diagnoses[0].ranks == [2]
    and ([.processes[].threads[] | select(.stopped_early == null)] | length) == $threads
    and ([.processes[].threads[0].frames[] | select(.function == "main" and .line)] | length) == $ranks
' ours.json >/dev/null || { echo "the snapshot is wrong or incomplete" >&2; exit 1; }
for column in 1:wall 2:CPU; do
    echo "${column#*:} $(median ours.times "${column%:*}") $(median theirs.times "${column%:*}")"
done | awk -v ranks="$ranks" '{ printf "%d ranks, %s: hpcdiag %.3f s, eu-stack %.3f s, %.1f times faster\n", ranks, $1, $2, $3, $3 / $2 }'

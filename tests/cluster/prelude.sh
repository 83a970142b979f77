# shellcheck shell=bash
# Defines the steps that the Slurm tests are written in.
mkfifo forcing.pipe

await() { until "$@"; do sleep 0.2; done; }
has_left() { [ -z "$(squeue --noheader --jobs="$job")" ]; }
is_under_way() { [ -e under-way ] || has_left; }

# start SCRIPT [SBATCH OPTION...]: submits four ranks on two nodes as $job, and waits for step 3.
start() {
    rm -f under-way finish
    job=$(sbatch --parsable --nodes=2 --ntasks-per-node=2 --output=job.out "${@:2}" --wrap "$1")
    await is_under_way
    sleep 1
}
finish() { touch finish; await has_left; }
cancel() { scancel "$job"; await has_left; }

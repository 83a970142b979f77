#!/bin/bash
# Runs on the login node. Builds the job programs; then, for each folder that a line of input names,
# runs its `script` there, leaves the cluster idle again, and prints the script's status.
set -eu
for mpi in openmpi mpich; do "mpicc.$mpi" -g relax.c -o "relax.$mpi"; done
cc -g -shared -fPIC iotrace.c -o libiotrace.so

while read -r folder; do
    cp relax.{openmpi,mpich} libiotrace.so prelude.sh "$folder"
    status=0
    (cd "$folder" && exec timeout 400 bash -eu script &>script.log </dev/null) || status=$?
    # A test may have stopped a node's daemon.
    cat /run/lab/cn*.pid | xargs kill -CONT
    scancel --partition=batch
    timeout 120 bash -c 'while sinfo --noheader --Node --format=%t | grep -qvx idle; do sleep 0.2; done'
    echo "$status"
done

#!/bin/bash
# Makes the samples again, by crashing and hanging the programs in src/. See README.md.
set -euo pipefail

usage() {
    echo "usage: $0 ppc64le KERNEL | sparc64 KERNEL | recursion | pbs | jvm | gdb | mpi | slurm" >&2
    exit 2
}

as_user() { setpriv --reuid 1000 --regid 1000 --clear-groups "$@"; }

# emulate TRIPLET LOADER CONSOLE PID PROGRAM QEMU...: boots the kernel and leaves the core as ./core.
emulate() {
    local triplet=$1 loader=$2 console=$3 pid=$4 program=$5 root=/home/root
    shift 5
    install -d -o 1000 $root/home/user/run
    install -t $root/home/user/run "$program"
    install -D -t "$root/lib/$triplet" "/usr/$triplet"/lib/{libc.so.6,libm.so.6}
    if [[ $triplet == powerpc* ]]; then
        install -t "$root/lib/$triplet" "/usr/$triplet"/lib/{libstdc++.so.6,libgcc_s.so.1}
    fi
    install -D "/usr/$triplet/$loader" "$root/$loader"
    "$triplet-gcc" -O2 -static -o $root/init "$src/init.c"
    (cd $root && find . | cpio --quiet -o -H newc) >initrd
    sed 's/\r$//; /^size /q' >printed < <(
        timeout 600 "$@" -m 512 -vga none -nic none -display none -monitor none -serial stdio \
            -kernel /home/kernel -initrd initrd -append "console=$console loglevel=1 -- $pid ./$program" </dev/null
    )
    sed -n 's/^@ //p' printed | xxd -r -c 64 - core
    truncate -s "$(sed -n 's/^size //p' printed)" core
}

make_ppc64le() {
    powerpc64le-linux-gnu-g++ -O2 -g -gz -o osscollect "$src/osscollect.cpp"
    emulate powerpc64le-linux-gnu lib64/ld64.so.2 hvc0 1803 osscollect \
        qemu-system-ppc64 -M pseries,x-vof=on -cpu power9
    cp core "$out/core.1803"
    cp osscollect "$out"

    rm core
    powerpc64le-linux-gnu-gcc -O2 -g -o krylov "$src/krylov.c"
    emulate powerpc64le-linux-gnu lib64/ld64.so.2 hvc0 388 krylov \
        qemu-system-ppc64 -M pseries,x-vof=on -cpu power9
    install -D -t "$out/power-callback" krylov
    gzip -9n <core >"$out/power-callback/core.388.gz"
}

make_sparc64() {
    sparc64-linux-gnu-gcc -O2 -g -Wl,-z,max-page-size=8192 -o readtrack "$src/readtrack.c"
    emulate sparc64-linux-gnu lib64/ld-linux.so.2 ttyS0 412 readtrack qemu-system-sparc64 -M sun4u
    install -D -t "$out/sparc-bus-error" readtrack
    gzip -9n <core >"$out/sparc-bus-error/core.412.gz"
}

make_recursion() {
    gcc -O2 -g -o forecast "$src/forecast.c"
    gcc -O2 -g -fno-builtin -fPIC -shared -Wl,-z,now -o libmemtrace.so "$src/memtrace.c"
    as_user prlimit --core=unlimited --stack=131072 env LD_PRELOAD="$PWD/libmemtrace.so" ./forecast || true
    install -D -t "$out/malloc-recursion" forecast libmemtrace.so
    cat core* | gzip -9n >"$out/malloc-recursion/core.gz"
}

# No PBS server takes part: `timeout` ends the job, and the last line is added in PBS's words.
make_pbs() {
    gcc -O2 -g -o forecast "$src/forecast.c"
    gcc -O2 -g -fPIC -shared -o libiotrace.so "$src/iotrace.c"
    SECONDS=0
    as_user timeout 6 bash "$src/forecast.pbs" >/dev/null 2>"$out/job.e123" || true
    echo "=>> PBS: job killed: walltime $SECONDS exceeded limit 5" >>"$out/job.e123"
}

make_jvm() {
    local jdk
    jdk=$(dirname "$(dirname "$(realpath "$(command -v javac)")")")
    gcc -g -fPIC -shared -I"$jdk/include" -I"$jdk/include/linux" -o libspectrum.so "$src/spectrum.c"
    javac -d . "$src/Spectrum.java"
    as_user java -Xmx64m -XX:-UsePerfData -XX:-CreateCoredumpOnCrash -Djava.library.path="$PWD" \
        Spectrum >/dev/null || true
    cp hs_err_pid*.log "$out/hs_err.log"
}

make_gdb() {
    gcc -g -o remesh "$src/remesh.c"
    as_user gdb -q -batch -ex run -ex bt ./remesh >"$out/gdb-backtrace.txt" 2>&1
}

make_mpi() {
    local pid rank
    mpicc.openmpi -g -o relax "$src/relax.c"
    as_user mpirun.openmpi --oversubscribe --mca btl self,vader -n 4 ./relax &
    sleep 10
    mkdir "$out/mpi-hang"
    for pid in $(pgrep -x relax); do
        rank=$(tr '\0' '\n' <"/proc/$pid/environ" | sed -n 's/^OMPI_COMM_WORLD_RANK=//p')
        gdb -q -batch -ex 'thread apply all bt' -p "$pid" >"$out/mpi-hang/rank-$rank.txt" 2>&1
    done
}

# The programs run in namespaces of their own, as "user" on "node01" with an empty environment, so
# that a sample tells nothing of whoever made it. Whatever still runs ends with the namespace.
if [[ ${1-} == --inside ]]; then
    src=/home/user/src out=/home/out
    mount --bind "$3" /home
    mount -t tmpfs tmpfs /tmp
    hostname node01
    ip link set lo up
    cd /home/user/run
    unset OLDPWD
    "make_$2"
    exit
fi

case "${1-} $#" in
"ppc64le 2" | "sparc64 2" | "recursion 1" | "pbs 1" | "jvm 1" | "gdb 1" | "mpi 1" | "slurm 1") ;;
*) usage ;;
esac
samples=$(dirname "$(realpath "$0")")
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
install -d -o 1000 "$home" "$home"/{out,user,user/run}
cp -r "$samples/src" "$home/user"
if [[ $1 == slurm ]]; then
    cd "$home/user"
    mpifort.openmpi -g -fcheck=bounds -ffile-prefix-map="$PWD"=/home/user -o tides src/tides.f90
    "$samples/../tests/cluster/with-slurm.sh" sbatch --wait --nodes=2 --ntasks-per-node=2 --wrap 'mpirun.openmpi ./tides' || true
    cp slurm-*.out "$samples/slurm-123.out"
    exit
fi
[[ $# == 1 ]] || cp "$2" "$home/kernel"
env -i PATH=/usr/sbin:/usr/bin HOME=/home/user USER=user \
    unshare --mount --uts --net --ipc --pid --fork --mount-proc bash "$samples/make.sh" --inside "$1" "$home"
cp -r "$home"/out/* "$samples"

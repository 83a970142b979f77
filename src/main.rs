/// Much of a run makes small objects, and glibc's allocator takes twice as long for those.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    hpcdiag::run()
}

//! Says why the kernel would not let us look at a process, and what to do about it.

use nix::unistd::{Uid, geteuid};

use super::procfs::Task;

const YAMA: &str = "/proc/sys/kernel/yama/ptrace_scope";

#[derive(Default)]
struct Circumstances {
    tracer: Option<String>,
    other_user: Option<String>,
    scope: u32,
}

pub fn explain(task: Task) -> String {
    let status = task.status();
    let tracer =
        status.as_ref().map(|status| status.tracerpid as u32).filter(|pid| *pid != 0).map(|pid| {
            let name = Task(pid).stat().map(|stat| format!(" ({})", stat.name));
            format!("{pid}{}", name.unwrap_or_default())
        });
    let owner = status.map(|status| Uid::from_raw(status.ruid)).filter(|owner| *owner != geteuid());
    // A name would need glibc's shared libraries, which the static binary must do without.
    let other_user = owner.map(|owner| format!("uid {owner}"));
    let scope = std::fs::read_to_string(YAMA).ok().and_then(|text| text.trim().parse().ok());
    reason(Circumstances { tracer, other_user, scope: scope.unwrap_or(0) })
}

fn reason(circumstances: Circumstances) -> String {
    match circumstances {
        Circumstances { other_user: Some(user), tracer: None, .. } => {
            format!("it belongs to another user, {user}; run hpcdiag as that user")
        }
        Circumstances { tracer: Some(tracer), .. } => {
            format!("process {tracer} already traces it; detach that debugger first")
        }
        Circumstances { scope: 1, .. } => "kernel.yama.ptrace_scope is 1, so only its ancestors \
            may attach; start it under `hpcdiag watch`, have it call prctl(PR_SET_PTRACER, \
            PR_SET_PTRACER_ANY), or ask for ptrace_scope 0"
            .into(),
        Circumstances { scope: scope @ 2.., .. } => format!(
            "kernel.yama.ptrace_scope is {scope}, which forbids ptrace to users; ask for \
             ptrace_scope 0, or end the job with SIGABRT and read its cores"
        ),
        _ => "the kernel refused: it is set-user-id or not dumpable, or a container or a security \
            policy forbids ptrace"
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_direct_obstacle_is_named() {
        let strict = || Circumstances { scope: 1, ..Circumstances::default() };
        assert!(reason(strict()).contains("ptrace_scope is 1"));
        assert!(reason(Circumstances { scope: 3, ..strict() }).contains("ptrace_scope is 3"));
        let foreign = Circumstances { other_user: Some("uid 1".into()), ..strict() };
        assert!(reason(foreign).contains("another user, uid 1"));
    }
}

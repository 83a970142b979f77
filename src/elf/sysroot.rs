//! Places the paths of a program's machine on this one, under a sysroot if there is one.

use std::path::{Component, Path, PathBuf};

/// Linux's own limit for one path.
const MOST_LINKS: usize = 40;

/// Links in a sysroot stay inside it, as they would after `chroot`: a copied tree keeps its absolute
/// ones, such as `/lib64/ld-linux-x86-64.so.2`, and they must not lead out to this machine's files.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Sysroot(pub Option<PathBuf>);

impl Sysroot {
    pub fn is_this_machine(&self) -> bool {
        self.0.is_none()
    }

    /// Where a path of the program's machine is on this one. A relative path stays as it is.
    pub fn place(&self, path: impl AsRef<Path>) -> PathBuf {
        match (&self.0, path.as_ref().strip_prefix("/")) {
            (Some(folder), Ok(inside)) => folder.join(inside),
            _ => path.as_ref().into(),
        }
    }

    /// What a path on this machine leads to, if it exists.
    pub fn follow(&self, path: &Path) -> Option<PathBuf> {
        match self.0.as_ref().and_then(|folder| path.strip_prefix(folder).ok()) {
            Some(inside) => self.walk(inside, |step| step.symlink_metadata().is_ok()),
            None => path.exists().then(|| path.into()),
        }
    }

    /// Where a recorded path leads in the sysroot, which need not hold every folder on the way.
    /// `None` without one.
    pub fn inside(&self, recorded: &Path) -> Option<PathBuf> {
        self.walk(recorded, |_| true)
    }

    fn walk(&self, path: &Path, may_pass: impl Fn(&Path) -> bool) -> Option<PathBuf> {
        let top = self.0.as_ref()?;
        let (mut reached, mut rest, mut links) = (top.clone(), path.to_owned(), 0);
        while links <= MOST_LINKS {
            let mut steps = rest.components();
            let Some(step) = steps.next() else { return Some(reached) };
            let mut after = steps.as_path().to_owned();
            match step {
                Component::RootDir => reached.clone_from(top),
                Component::ParentDir if reached != *top => _ = reached.pop(),
                Component::Normal(name) => {
                    let next = Some(reached.join(name)).filter(|next| may_pass(next))?;
                    match next.read_link() {
                        Ok(target) => (after, links) = (target.join(after), links + 1),
                        Err(_) => reached = next,
                    }
                }
                _ => {}
            }
            rest = after;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_and_dots_stay_inside_the_sysroot_and_loops_end() {
        let folder = tempfile::tempdir().unwrap();
        let under = |path| Some(folder.path().join(path));
        symlink("/usr/lib64", folder.path().join("lib64")).unwrap();
        symlink("/loop", folder.path().join("loop")).unwrap();
        let sysroot = Sysroot(Some(folder.path().into()));
        let inside = |path| sysroot.inside(Path::new(path));
        assert_eq!(inside("/lib64/libc.so.6"), under("usr/lib64/libc.so.6"));
        assert_eq!(inside("/../../etc/hosts"), under("etc/hosts"));
        assert_eq!(inside("/loop/x"), None);

        assert_eq!(sysroot.follow(&sysroot.place("/lib64")), None);
        std::fs::create_dir_all(folder.path().join("usr/lib64")).unwrap();
        assert_eq!(sysroot.follow(&sysroot.place("/lib64")), under("usr/lib64"));
        assert_eq!(sysroot.follow(&sysroot.place("/absent/../lib64")), None);
    }
}

//! Places the paths of the program's machine on this one, under a sysroot if there is one.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Linux's own limit for one path.
const MOST_LINKS: usize = 40;

pub struct Root(Option<PathBuf>);

impl Root {
    pub fn new(sysroot: Option<&Path>) -> Result<Root> {
        let Some(sysroot) = sysroot else { return Ok(Root(None)) };
        let context = || format!("cannot use {} as the sysroot", sysroot.display());
        let folder = sysroot.canonicalize().with_context(context)?;
        ensure!(folder.is_dir(), "{}: it is not a directory", context());
        Ok(Root(Some(folder)))
    }

    pub fn is_this_machine(&self) -> bool {
        self.0.is_none()
    }

    /// Where a path of the program's machine is on this one. A relative path stays as it is.
    pub fn place(&self, path: impl AsRef<Path>) -> PathBuf {
        match (&self.0, path.as_ref().strip_prefix("/")) {
            (Some(sysroot), Ok(inside)) => sysroot.join(inside),
            _ => path.as_ref().into(),
        }
    }

    /// What a path on this machine leads to, if it exists. Links in a sysroot stay inside it, as
    /// they would after `chroot`: `/lib64/ld-linux-x86-64.so.2` is often an absolute one.
    pub fn follow(&self, path: &Path) -> Option<PathBuf> {
        let Some((sysroot, inside)) =
            self.0.as_ref().and_then(|root| Some((root, path.strip_prefix(root).ok()?)))
        else {
            return path.exists().then(|| path.into());
        };
        let (mut reached, mut rest, mut links) = (sysroot.clone(), inside.to_owned(), 0);
        loop {
            let mut steps = rest.components();
            let Some(step) = steps.next() else { return Some(reached) };
            let mut after = steps.as_path().to_owned();
            match step {
                Component::RootDir => reached.clone_from(sysroot),
                Component::ParentDir if reached != *sysroot => _ = reached.pop(),
                Component::Normal(name) => {
                    reached.push(name);
                    if reached.symlink_metadata().ok()?.is_symlink() {
                        links += 1;
                        after =
                            reached.read_link().ok().filter(|_| links <= MOST_LINKS)?.join(after);
                        reached.pop();
                    }
                }
                _ => {}
            }
            rest = after;
        }
    }
}

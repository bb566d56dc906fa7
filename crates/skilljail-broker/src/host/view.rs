//! For a jail with no mount namespace: which of the host's paths its mounts would have shown.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::PrivateDirs;
use skilljail_sys::Channel;

use crate::protocol::TmpSymlink;

pub struct HostView {
    pub(crate) private_dirs: PrivateDirs,
    /// Entries of `/tmp` that stay the host's, because a granted path is in them.
    host_in_tmp: Vec<CanonicalPath>,
    visible: Vec<CanonicalPath>,
    /// The directories and symlinks that lead to what is visible.
    ancestors: HashSet<PathBuf>,
    /// To the process that serves [`TmpSymlink`] requests.
    tmp_symlinks: Channel,
}

impl HostView {
    /// Each of `visible` is shown with all that is below it. Each of `bare` is shown without that.
    pub fn new<'a>(
        private_dirs: PrivateDirs,
        host_in_tmp: Vec<CanonicalPath>,
        mut visible: Vec<CanonicalPath>,
        bare: impl Iterator<Item = &'a Path>,
        tmp_symlinks: Channel,
    ) -> Self {
        visible.extend(private_dirs.pairs().map(|(_, real)| real.clone()));
        let mut ancestors: HashSet<_> = bare.flat_map(Path::ancestors).map(Into::into).collect();
        ancestors.extend(visible.iter().flat_map(|path| path.ancestors()).map(Into::into));
        Self { private_dirs, host_in_tmp, visible, ancestors, tmp_symlinks }
    }

    /// Where a path in the jail's `/tmp`, or in another of its private directories, really is.
    pub(crate) fn real_path(&self, path: &Path) -> Option<CanonicalPath> {
        let is_hosts = || self.host_in_tmp.iter().any(|entry| path.starts_with(entry));
        self.private_dirs.real_path(path).filter(|_| !is_hosts())
    }

    pub(crate) fn request(&self, request: &TmpSymlink) -> bool {
        let answer =
            self.tmp_symlinks.send(request, &[]).and_then(|()| self.tmp_symlinks.receive());
        matches!(answer, Ok(Some((true, _))))
    }

    pub(crate) fn hides(&self, path: &CanonicalPath) -> bool {
        !path.is_within_any(&self.visible) && !self.ancestors.contains(&**path)
    }
}

//! The paths that the file tools may use: those that are in the project, match `--scope`, and are
//! granted to the skill.

use anyhow::{Result, anyhow, ensure};
use skilljail_core::denial::Denial;
use skilljail_core::host_env::HostEnv;
use skilljail_core::path::{CanonicalPath, PathPattern, split_glob};
use skilljail_core::policy::{Access, FsPolicy, Refusal};
use skilljail_core::text::printable;

pub struct PathFilter<'a> {
    host: &'a HostEnv,
    files: FsPolicy,
    scope: Vec<PathPattern>,
    max_access: Access,
}

impl<'a> PathFilter<'a> {
    pub fn new(
        host: &'a HostEnv,
        files: FsPolicy,
        globs: &[String],
        max_access: Access,
    ) -> Result<Self> {
        let project = files.project();
        let pattern = |text: &String| {
            let ((literal, glob), text) = (split_glob(text), printable(text));
            let base = CanonicalPath::resolve(&project.join(literal))?;
            ensure!(!text.is_empty(), "--scope is empty; give a pattern such as 'src/**'");
            ensure!(
                base.is_within(project),
                "--scope `{text}` leads out of the project; --workspace chooses another"
            );
            PathPattern::new(base, glob).map_err(|problem| anyhow!("--scope `{text}`: {problem}"))
        };
        let mut scope = globs.iter().map(pattern).collect::<Result<Vec<_>>>()?;
        if scope.is_empty() {
            scope.push(PathPattern::literal(project.clone()));
        }
        Ok(Self { host, files, scope, max_access })
    }

    /// What the jail must mount: each pattern of the scope, up to its first wildcard.
    pub fn scope_roots(&self) -> Vec<CanonicalPath> {
        self.scope.iter().map(|pattern| pattern.base().clone()).collect()
    }

    pub(super) fn check(
        &self,
        access: Access,
        path: &CanonicalPath,
        is_directory: bool,
    ) -> Result<(), Denial> {
        let project = self.files.project();
        let refuse =
            |reason| Err(Denial::new(format!("{access} {}", self.host.show(path)), reason, None));
        // A directory is listed for the sake of what may match below it.
        let is_listed = is_directory && access == Access::Read;
        let in_scope = |it: &PathPattern| {
            it.covers(path)
                || (is_listed && (path.is_within(it.base()) || it.base().is_within(path)))
        };
        if !path.is_within(project) {
            refuse("it is outside the project")
        } else if access > self.max_access {
            refuse("the server is read-only; start it with --write")
        } else if !self.scope.iter().any(in_scope) {
            refuse("it is outside --scope")
        } else if is_listed && self.children_leading_in(path).is_some() {
            Ok(())
        } else {
            let refused =
                |why: Refusal| Denial::of_path(self.host, project, access, path, &(&why).into());
            self.files.decide(access, path).map(drop).map_err(refused)
        }
    }

    /// For a directory that the jail cannot list, the names in it that lead to paths that it can read.
    pub(super) fn children_leading_in(&self, directory: &CanonicalPath) -> Option<Vec<String>> {
        let scope_roots = self.scope_roots();
        let is_shown = |path: &CanonicalPath| {
            path.is_within_any(&scope_roots) && self.files.decide(Access::Read, path).is_ok()
        };
        if is_shown(directory) {
            return None;
        }
        let granted = self.files.rules().iter().map(|rule| rule.path.base());
        let shown = scope_roots.iter().chain(granted).filter(|path| is_shown(path));
        let first =
            |path: &CanonicalPath| Some(path.below(directory)?.iter().next()?.to_str()?.to_owned());
        let mut names: Vec<_> = shown.filter_map(first).collect();
        names.sort();
        names.dedup();
        (!names.is_empty()).then_some(names)
    }
}

//! Which paths the file tools reach: those in the project and the scope that the skill was granted.

use anyhow::{Result, anyhow, ensure};
use skilljail_core::denial::Denial;
use skilljail_core::machine::Machine;
use skilljail_core::path::{CanonicalPath, PathPattern, split_glob};
use skilljail_core::policy::{Access, Files, Refusal};
use skilljail_core::text::printable;

pub struct Reach<'a> {
    machine: &'a Machine,
    files: Files,
    scope: Vec<PathPattern>,
    most: Access,
}

impl<'a> Reach<'a> {
    pub fn new(machine: &'a Machine, files: Files, globs: &[String], most: Access) -> Result<Self> {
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
        Ok(Self { machine, files, scope, most })
    }

    /// What the jail must show: the scope, up to its first wildcard.
    pub fn places(&self) -> Vec<CanonicalPath> {
        self.scope.iter().map(|pattern| pattern.base().clone()).collect()
    }

    pub fn show(&self, path: &CanonicalPath) -> String {
        self.machine.show(path)
    }

    pub fn judge(
        &self,
        access: Access,
        path: &CanonicalPath,
        is_folder: bool,
    ) -> Result<(), Denial> {
        let project = self.files.project();
        let refuse =
            |reason| Err(Denial::new(format!("{access} {}", self.show(path)), reason, None));
        // A folder is listed for the sake of what may match below it.
        let is_listed = is_folder && access == Access::Read;
        let in_scope = |it: &PathPattern| {
            it.covers(path)
                || (is_listed && (path.is_within(it.base()) || it.base().is_within(path)))
        };
        if !path.is_within(project) {
            refuse("it is outside the project")
        } else if access > self.most {
            refuse("the server is read-only; start it with --write")
        } else if !self.scope.iter().any(in_scope) {
            refuse("it is outside --scope")
        } else if is_listed && self.ways_from(path).is_some() {
            Ok(())
        } else {
            let refused =
                |why: Refusal| Denial::of_path(self.machine, project, access, path, &(&why).into());
            self.files.decide(access, path).map(drop).map_err(refused)
        }
    }

    /// For a folder that the jail will not list: its entries that lead to what the jail does show.
    pub fn ways_from(&self, folder: &CanonicalPath) -> Option<Vec<String>> {
        let places = self.places();
        let is_shown = |path: &CanonicalPath| {
            path.is_within_any(&places) && self.files.decide(Access::Read, path).is_ok()
        };
        if is_shown(folder) {
            return None;
        }
        let granted = self.files.rules().iter().map(|rule| rule.path.base());
        let shown = places.iter().chain(granted).filter(|place| is_shown(place));
        let first =
            |place: &CanonicalPath| Some(place.below(folder)?.iter().next()?.to_str()?.to_owned());
        let mut names: Vec<_> = shown.filter_map(first).collect();
        names.sort();
        names.dedup();
        (!names.is_empty()).then_some(names)
    }
}

//! Skills and plugins that the client copies from a claude.ai account.
//!
//! They are in `skills/synced/ACCOUNT/NAME` and `plugins/synced/ACCOUNT/NAME`. An update may be
//! stored as `NAME~g2`, `NAME~g3` and so on.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::{paths, state_file};
use crate::host_env::HostEnv;
use crate::input::list_dir;

/// The name and directory of each synced item, where `kind` is `skills` or `plugins`. The signed-in
/// account's come first, and a later generation comes before an earlier one.
pub fn dirs(host: &HostEnv, kind: &str) -> Vec<(String, PathBuf)> {
    let mut accounts = list_dir(host.client_dir().join(kind).join("synced"));
    accounts.retain(|account| account.is_dir());
    if accounts.len() > 1 {
        let files = paths::state_files(host);
        let json = files.iter().find_map(|it| state_file::read(it)).unwrap_or_default();
        let has = |account: &PathBuf, key: &str| {
            json["oauthAccount"][key]
                .as_str()
                .is_some_and(|id| account.to_string_lossy().contains(&id.to_lowercase()))
        };
        accounts.sort_by_key(|it| Reverse((has(it, "organizationUuid"), has(it, "accountUuid"))));
    }
    let in_account = |account: PathBuf| {
        let mut found: Vec<_> =
            list_dir(account).into_iter().filter(|it| it.is_dir()).map(with_generation).collect();
        found.sort_by_key(|(generation, ..)| Reverse(*generation));
        found.into_iter().map(|(_, name, dir)| (name, dir))
    };
    accounts.into_iter().flat_map(in_account).collect()
}

fn with_generation(dir: PathBuf) -> (u32, String, PathBuf) {
    let name = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let split =
        name.rsplit_once("~g").and_then(|(name, number)| Some((number.parse().ok()?, name.into())));
    let (generation, name) = split.unwrap_or((1, name));
    (generation, name, dir)
}

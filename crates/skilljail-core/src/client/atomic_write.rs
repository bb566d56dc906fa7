//! The temporary name under which the client's file tools write.

use std::path::Path;

/// The client saves a file by renaming `NAME.tmp.PID.HEX` over it. For such a path, this is `NAME`.
pub fn final_name(path: &Path) -> Option<&Path> {
    let (name, suffix) = path.to_str()?.rsplit_once(".tmp.")?;
    let (pid, random) = suffix.split_once('.')?;
    let is_hex = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hex(pid) && is_hex(random) && !name.ends_with('/')).then_some(name.as_ref())
}

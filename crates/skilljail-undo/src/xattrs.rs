//! A file's extended attributes. On Linux these include its POSIX ACLs.

use std::collections::BTreeMap;
use std::fs::File;

use rustix::fs::{self, XattrFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// Linux's `XATTR_SIZE_MAX` and `XATTR_LIST_MAX`.
const MAX_BYTES: usize = 64 << 10;
/// A new file or directory gets these from its directory's default ACL.
const INHERITED: [&str; 2] = ["system.posix_acl_access", "system.posix_acl_default"];
/// Where SELinux is on, every file has this, and the system chooses it for a new one.
const SELINUX_LABEL: &str = "security.selinux";

/// Each name with its value, both in hex.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Xattrs(BTreeMap<String, String>);

impl Xattrs {
    /// The attributes of `file` that the user is allowed to read.
    pub(crate) fn of(file: &File) -> Self {
        // Most files have none. No list fits in one byte, since each name ends in a NUL.
        if fs::flistxattr(file, &mut [0_u8; 1][..]) != Err(Errno::RANGE) {
            return Self::default();
        }
        let (mut names, mut value) = (vec![0; MAX_BYTES], vec![0; MAX_BYTES]);
        let length = fs::flistxattr(file, &mut names[..]).unwrap_or(0);
        let read = |name: &[u8]| {
            let length = fs::fgetxattr(file, name, &mut value[..]).ok()?;
            Some((hex::encode(name), hex::encode(&value[..length])))
        };
        Self(names[..length].split(|&byte| byte == 0).filter_map(read).collect())
    }

    /// As [`Self::of`], without the label that would otherwise take a record for every file.
    pub(crate) fn to_record(file: &File) -> Self {
        let mut xattrs = Self::of(file);
        xattrs.0.remove(&hex::encode(SELINUX_LABEL));
        xattrs
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives `file` the attributes that the user may set, in place of any ACL that it inherited.
    pub(crate) fn apply_to(&self, file: &File) {
        INHERITED.into_iter().for_each(|name| _ = fs::fremovexattr(file, name));
        // This order puts `user.*` before an ACL, which can take away the permission to set those.
        for (name, value) in self.0.iter().rev() {
            if let (Ok(name), Ok(value)) = (hex::decode(name), hex::decode(value)) {
                let _ = fs::fsetxattr(file, &*name, &value, XattrFlags::empty());
            }
        }
    }
}

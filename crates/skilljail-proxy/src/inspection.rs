//! What the proxy needs in order to read a jail's requests. One serves all of a jail's entrances.

use std::io;
use std::sync::Arc;

use crate::secrets::Credential;
use crate::tls::{Authority, Roots};

pub struct Inspection {
    pub(crate) authority: Authority,
    pub(crate) roots: Roots,
    pub(crate) credentials: Vec<Arc<Credential>>,
}

impl Inspection {
    /// Makes a new certificate authority. Its key stays in memory, and ends with this value.
    pub fn new(roots: Roots, credentials: Vec<Credential>) -> io::Result<Inspection> {
        let authority = Authority::new().map_err(io::Error::other)?;
        let credentials = credentials.into_iter().map(Arc::new).collect();
        Ok(Inspection { authority, roots, credentials })
    }

    /// As PEM, what the jail is to trust beside the system's roots: the authority, and the user's.
    pub fn added_roots(&self) -> String {
        self.authority.pem() + &self.roots.extra
    }

    pub fn system_roots(&self) -> &str {
        &self.roots.system
    }

    /// Whether the authority's certificate has less than a day left.
    pub fn is_expiring(&self) -> bool {
        self.authority.is_expiring()
    }

    pub fn credentials(&self) -> impl Iterator<Item = &Credential> {
        self.credentials.iter().map(|credential| &**credential)
    }
}

//! What the proxy needs to terminate a jail's TLS and inject its secrets: a certificate authority
//! for the jail to trust, the roots that verify real servers, and the credentials.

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
    /// Makes a new certificate authority. Its key is never written to a file.
    pub fn new(roots: Roots, credentials: Vec<Credential>) -> io::Result<Inspection> {
        let authority = Authority::new().map_err(io::Error::other)?;
        let credentials = credentials.into_iter().map(Arc::new).collect();
        Ok(Inspection { authority, roots, credentials })
    }

    /// The PEM certificates that the jail must trust beside the system's: the authority's, and the
    /// user's extra roots.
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

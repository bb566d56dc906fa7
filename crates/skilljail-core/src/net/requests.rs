//! The part of a rule that narrows it to some methods and paths.

use super::path::{PathGlob, RequestPath};
use super::rule::RuleError;

/// What a request to open a WebSocket is judged as. It is sent as a GET, but is no download.
pub const WEBSOCKET: &str = "WEBSOCKET";

/// The default is every request, and whatever else a connection can carry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Requests {
    /// Empty for any.
    pub methods: Vec<String>,
    pub path: Option<PathGlob>,
}

impl Requests {
    pub fn parse(methods: Option<&str>, path: &str) -> Result<Requests, RuleError> {
        let methods: Vec<String> =
            methods.into_iter().flat_map(|list| list.split(',')).map(Into::into).collect();
        if !methods.iter().all(|method| is_method(method)) {
            return Err(RuleError::Method);
        }
        let path = (!path.is_empty()).then(|| PathGlob::parse(path).ok_or(RuleError::Path));
        Ok(Requests { methods, path: path.transpose()? })
    }

    /// The narrowest that matches this request.
    pub fn only(method: &str, path: &RequestPath) -> Requests {
        let methods = is_method(method).then(|| method.into()).into_iter().collect();
        Requests { methods, path: PathGlob::only(path) }
    }

    pub fn is_all(&self) -> bool {
        self.methods.is_empty() && self.path.is_none()
    }

    pub fn only_download(&self) -> bool {
        !self.methods.is_empty() && self.methods.iter().all(|it| matches!(&**it, "GET" | "HEAD"))
    }

    pub fn matches(&self, method: &str, path: &RequestPath) -> bool {
        let names = |own: &String| own == method || (own == "GET" && method == "HEAD");
        (self.methods.is_empty() || self.methods.iter().any(names))
            && self.path.as_ref().is_none_or(|glob| glob.matches(path))
    }
}

fn is_method(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

//! The part of a rule that narrows it to some HTTP methods and paths.

use super::request_path::{PathGlob, RequestPath};
use super::rule_error::RuleError;

/// The method that a WebSocket upgrade is checked as. It is sent as a GET, but it can upload data,
/// so a rule for GET must not allow it.
pub const WEBSOCKET: &str = "WEBSOCKET";

/// The default allows every request, and protocols other than HTTP too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct RequestFilter {
    /// Empty allows any method.
    pub methods: Vec<String>,
    pub path: Option<PathGlob>,
}

impl RequestFilter {
    pub fn parse(methods: Option<&str>, path: &str) -> Result<RequestFilter, RuleError> {
        let methods: Vec<String> =
            methods.into_iter().flat_map(|list| list.split(',')).map(Into::into).collect();
        if !methods.iter().all(|method| is_method(method)) {
            return Err(RuleError::Method);
        }
        let path = (!path.is_empty()).then(|| PathGlob::parse(path).ok_or(RuleError::Path));
        Ok(RequestFilter { methods, path: path.transpose()? })
    }

    /// The narrowest filter that matches this request.
    pub fn only(method: &str, path: &RequestPath) -> RequestFilter {
        let methods = is_method(method).then(|| method.into()).into_iter().collect();
        RequestFilter { methods, path: PathGlob::only(path) }
    }

    pub fn is_all(&self) -> bool {
        self.methods.is_empty() && self.path.is_none()
    }

    pub fn is_download_only(&self) -> bool {
        !self.methods.is_empty() && self.methods.iter().all(|it| matches!(&**it, "GET" | "HEAD"))
    }

    pub fn matches(&self, method: &str, path: &RequestPath) -> bool {
        let allows = |own: &String| own == method || (own == "GET" && method == "HEAD");
        (self.methods.is_empty() || self.methods.iter().any(allows))
            && self.path.as_ref().is_none_or(|glob| glob.matches(path))
    }
}

fn is_method(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

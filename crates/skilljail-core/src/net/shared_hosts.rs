//! Well-known hosts at which anybody can receive data.
//!
//! Allowing one lets a skill send what it reads to a stranger's account there. The proxy cannot
//! tell accounts apart, so approval flags these hosts. The table is a warning, not a boundary.

use super::request_path::PathGlob;
use super::rule::HostRule;
use SharedService::*;

/// The kind of service by which a stranger can receive data at a host.
#[derive(Clone, Copy, PartialEq)]
enum SharedService {
    Code,
    Packages,
    Storage,
    Apps,
    Pastes,
    Webhooks,
    Models,
}

impl SharedService {
    fn describe(self) -> &'static str {
        match self {
            Code => "anybody can own a repository or a gist there",
            Packages => "anybody can publish a package there",
            Storage => "anybody can own a bucket there",
            Apps => "anybody can run a server there",
            Pastes => "anybody can post text or files there",
            Webhooks => "anybody can own a webhook or a bot there",
            Models => "anybody can own an API key there and read back what was uploaded",
        }
    }
}

/// The path of `npm audit`. It takes a POST, but only the registry reads what is sent.
const NPM_AUDIT: &str = "/-/npm/v1/security/";

/// Host patterns in the syntax of `net.allow`.
const SHARED_HOSTS: &[(&str, SharedService)] = &[
    ("github.com", Code),
    ("api.github.com", Code),
    ("gist.github.com", Code),
    ("uploads.github.com", Code),
    ("gitlab.com", Code),
    ("bitbucket.org", Code),
    ("huggingface.co", Code),
    ("registry.npmjs.org", Packages),
    ("registry.yarnpkg.com", Packages),
    ("upload.pypi.org", Packages),
    ("crates.io", Packages),
    ("rubygems.org", Packages),
    ("ghcr.io", Packages),
    ("registry-1.docker.io", Packages),
    // Wider than `*.s3.amazonaws.com`, because each region has S3 names of its own.
    ("*.amazonaws.com", Storage),
    ("storage.googleapis.com", Storage),
    ("*.storage.googleapis.com", Storage),
    ("*.blob.core.windows.net", Storage),
    ("*.r2.cloudflarestorage.com", Storage),
    ("script.google.com", Apps),
    ("*.cloudfront.net", Apps),
    ("*.herokuapp.com", Apps),
    ("*.netlify.app", Apps),
    ("*.ngrok-free.app", Apps),
    ("*.ngrok.io", Apps),
    ("*.pages.dev", Apps),
    ("*.trycloudflare.com", Apps),
    ("*.vercel.app", Apps),
    ("*.workers.dev", Apps),
    ("0x0.st", Pastes),
    ("dpaste.com", Pastes),
    ("pastebin.com", Pastes),
    ("transfer.sh", Pastes),
    ("api.telegram.org", Webhooks),
    ("discord.com", Webhooks),
    ("hooks.slack.com", Webhooks),
    ("hooks.zapier.com", Webhooks),
    ("slack.com", Webhooks),
    ("webhook.site", Webhooks),
    ("*.pipedream.net", Webhooks),
    ("api.anthropic.com", Models),
    ("api.openai.com", Models),
];

impl HostRule {
    /// Whether the rule reaches a well-known host at which anybody can receive data.
    pub fn is_shared_host(&self) -> bool {
        self.shared_host_reason().is_some()
    }

    /// How a stranger could receive data through this rule, for the user who approves it.
    pub fn shared_host_reason(&self) -> Option<&'static str> {
        if self.is_any_host() {
            return Some("anybody can run a public host");
        }
        let is_audit = |glob: &PathGlob| glob.as_str().starts_with(NPM_AUDIT);
        let may_publish =
            !self.requests.is_download_only() && !self.requests.path.as_ref().is_some_and(is_audit);
        // A package registry is safe to download from. At the other services, even the URL of a
        // download can show up in a log that the stranger reads.
        let mut open =
            SHARED_HOSTS.iter().filter(|(_, service)| may_publish || *service != Packages);
        open.find_map(|(shared, service)| {
            let shared = shared.parse().ok()?;
            let overlaps = self.pattern.includes(&shared) || shared.includes(&self.pattern);
            overlaps.then(|| service.describe())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_a_rule_that_gets_its_own_reason() {
        for &(pattern, service) in SHARED_HOSTS {
            let rule: HostRule = pattern.parse().unwrap();
            assert_eq!(rule.shared_host_reason(), Some(service.describe()), "{pattern}");
        }
    }
}

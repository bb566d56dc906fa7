//! Well-known hosts at which anybody can receive data.
//!
//! Allowing one lets a skill send what it reads to a stranger's account there. The proxy cannot
//! tell accounts apart, so approval flags these hosts. The table is a warning, not a boundary.

const CODE: &str = "anybody can own a repository or a gist there";
pub(super) const PACKAGES: &str = "anybody can publish a package there";
const STORAGE: &str = "anybody can own a bucket there";
const APPS: &str = "anybody can run a server there";
const PASTES: &str = "anybody can post text or files there";
const WEBHOOKS: &str = "anybody can own a webhook or a bot there";
const MODELS: &str = "anybody can own an API key there and read back what was uploaded";

/// Where npm sends the names of installed packages, to hear of their known flaws.
pub(super) const NPM_AUDIT: &str = "/-/npm/v1/security/";

/// A host pattern in rule syntax, and the reason.
pub(super) const SHARED_HOSTS: &[(&str, &str)] = &[
    ("github.com", CODE),
    ("api.github.com", CODE),
    ("gist.github.com", CODE),
    ("uploads.github.com", CODE),
    ("gitlab.com", CODE),
    ("bitbucket.org", CODE),
    ("huggingface.co", CODE),
    ("registry.npmjs.org", PACKAGES),
    ("registry.yarnpkg.com", PACKAGES),
    ("upload.pypi.org", PACKAGES),
    ("crates.io", PACKAGES),
    ("rubygems.org", PACKAGES),
    ("ghcr.io", PACKAGES),
    ("registry-1.docker.io", PACKAGES),
    // Wider than `*.s3.amazonaws.com`, because each region has S3 names of its own.
    ("*.amazonaws.com", STORAGE),
    ("storage.googleapis.com", STORAGE),
    ("*.storage.googleapis.com", STORAGE),
    ("*.blob.core.windows.net", STORAGE),
    ("*.r2.cloudflarestorage.com", STORAGE),
    ("script.google.com", APPS),
    ("*.cloudfront.net", APPS),
    ("*.herokuapp.com", APPS),
    ("*.netlify.app", APPS),
    ("*.ngrok-free.app", APPS),
    ("*.ngrok.io", APPS),
    ("*.pages.dev", APPS),
    ("*.trycloudflare.com", APPS),
    ("*.vercel.app", APPS),
    ("*.workers.dev", APPS),
    ("0x0.st", PASTES),
    ("dpaste.com", PASTES),
    ("pastebin.com", PASTES),
    ("transfer.sh", PASTES),
    ("api.telegram.org", WEBHOOKS),
    ("discord.com", WEBHOOKS),
    ("hooks.slack.com", WEBHOOKS),
    ("hooks.zapier.com", WEBHOOKS),
    ("slack.com", WEBHOOKS),
    ("webhook.site", WEBHOOKS),
    ("*.pipedream.net", WEBHOOKS),
    ("api.anthropic.com", MODELS),
    ("api.openai.com", MODELS),
];

#[cfg(test)]
mod tests {
    use super::SHARED_HOSTS;
    use crate::net::HostRule;

    #[test]
    fn every_row_is_a_rule_that_gets_its_own_reason() {
        for &(pattern, reason) in SHARED_HOSTS {
            let rule: HostRule = pattern.parse().unwrap();
            assert_eq!(rule.shared_host_reason(), Some(reason), "{pattern}");
        }
    }
}

//! Adapts a command's environment variables to macOS, where tools have other default directories
//! and the proxy has no fixed port.

use std::path::Path;

use skilljail_core::host_env::Env;
use skilljail_core::keys::{GIT_SIGN_SOCKET_VARIABLE, KeyService};
use skilljail_core::policy::system::{PROXY_PORT, Service};

use super::{key_sockets, short_paths, wrappers};
use crate::plan::Plan;

/// Cache variables for the tools that ignore `XDG_CACHE_HOME` on macOS, and would use
/// `~/Library/Caches` or `/var/folders`.
const CACHES: [(&str, &str); 5] = [
    ("GOCACHE", "go-build"),
    ("PIP_CACHE_DIR", "pip"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("npm_config_devdir", "node-gyp"),
    ("CLANG_MODULE_CACHE_PATH", "clang"),
];

/// Files of root certificates. Homebrew's come first, since they include the keychain's.
const ROOTS: [&str; 3] = [
    "/opt/homebrew/etc/ca-certificates/cert.pem",
    "/usr/local/etc/ca-certificates/cert.pem",
    "/etc/ssl/cert.pem",
];

pub fn adapt(env: &mut Env, plan: &Plan, proxy_password: Option<&str>, proxy_port: u16) {
    let default_proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    let userinfo =
        proxy_password.map(|password| format!("skilljail:{password}@")).unwrap_or_default();
    for value in env.values_mut().filter(|value| **value == default_proxy) {
        *value = format!("http://{userinfo}127.0.0.1:{proxy_port}");
    }
    // The preset sets this to Playwright's directory on Linux. On macOS its own default is right.
    env.retain(|name, value| name != "PLAYWRIGHT_BROWSERS_PATH" || Path::new(value).exists());
    if let Some(tmp) = env.get_mut("TMPDIR")
        && let Some(short) = short_paths::shorten(plan, tmp.as_ref())
    {
        *tmp = short.to_string_lossy().into();
    }
    for service in &plan.key_sockets {
        let name = match service {
            KeyService::GitSign => GIT_SIGN_SOCKET_VARIABLE,
            KeyService::SshAgent => "SSH_AUTH_SOCK",
        };
        let socket = key_sockets::path(plan, *service);
        env.extend(socket.map(|socket| (name.into(), socket.to_string_lossy().into())));
    }

    let mut defaults: Vec<(&str, String)> = Vec::new();
    // Otherwise Node's `fetch` connects directly, which only Linux's broker can redirect.
    defaults.push(("NODE_USE_ENV_PROXY", "1".into()));
    // Given this, a program built with Go 1.27 or later checks certificates without `trustd`.
    if !plan.net.rules().is_empty() && !plan.services.contains(&Service::Certificates) {
        let roots = ROOTS.into_iter().find(|file| Path::new(file).exists());
        defaults.extend(roots.map(|file| ("SSL_CERT_FILE", file.into())));
    }
    // Otherwise git first tries the proxy with no password, and some versions never retry.
    defaults.push(("GIT_HTTP_PROXY_AUTHMETHOD", "basic".into()));
    if let Some(cache) = env.get("XDG_CACHE_HOME") {
        defaults.extend(CACHES.map(|(name, directory)| (name, format!("{cache}/{directory}"))));
    }
    if let Some(tmp) = env.get("TMPDIR") {
        defaults.push(("xcrun_db", format!("{tmp}/xcrun_db")));
        defaults.push(("MAC_CHROMIUM_TMPDIR", tmp.clone()));
        // A rule for `localhost` does not match the IPv4-mapped addresses that Java dials.
        let quote = if tmp.contains('"') { '\'' } else { '"' };
        let options =
            format!("-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir={quote}{tmp}{quote}");
        defaults.push(("JAVA_TOOL_OPTIONS", options));
    }
    if let Some(developer) = &plan.programs.developer {
        defaults.push(("DEVELOPER_DIR", developer.to_string_lossy().into()));
        // Apple's shims in `/usr/bin` would set `SDKROOT`, but the jail's `PATH` bypasses them.
        let sdks = ["SDKs/MacOSX.sdk", "Platforms/MacOSX.platform/Developer/SDKs/MacOSX.sdk"];
        let sdk = sdks.iter().map(|sdk| developer.join(sdk)).find(|sdk| sdk.exists());
        defaults.extend(sdk.map(|sdk| ("SDKROOT", sdk.to_string_lossy().into())));
    }
    for (name, value) in defaults {
        env.entry(name.into()).or_insert(value);
    }
    if let Some((path, wrappers)) = env.get_mut("PATH").zip(wrappers::directory(plan)) {
        *path = format!("{}:{path}", wrappers.display());
    }
}

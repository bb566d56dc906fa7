//! Adapts a command's environment variables to macOS, where tools have other default directories
//! and the proxy has no fixed port.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use skilljail_core::host_env::Env;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::PROXY_PORT;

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

const MKTEMP: &str = include_str!("mktemp.sh");

fn replaces_mktemp(plan: &Plan) -> bool {
    let may_run = |path: &str| {
        CanonicalPath::resolve(path.as_ref()).is_ok_and(|real| plan.programs.may_run(&real))
    };
    may_run("/bin/sh") && may_run("/usr/bin/mktemp")
}

/// The directory that holds the `mktemp` wrapper, if the jail may run both it and the real
/// `mktemp`.
pub fn wrapper_dir(plan: &Plan) -> Option<CanonicalPath> {
    let private_dirs = plan.private_dirs.as_ref().filter(|_| replaces_mktemp(plan))?;
    Some(CanonicalPath::lexical(private_dirs.provided.join("bin")))
}

/// Writes the `mktemp` wrapper, if the jail can use it.
pub fn write_wrappers(plan: &Plan) -> io::Result<()> {
    let Some(directory) = wrapper_dir(plan) else { return Ok(()) };
    fs::create_dir_all(&directory)?;
    fs::write(directory.join("mktemp"), MKTEMP)?;
    fs::set_permissions(directory.join("mktemp"), fs::Permissions::from_mode(0o700))
}

pub fn adapt(env: &mut Env, plan: &Plan, proxy_password: Option<&str>, proxy_port: u16) {
    let default_proxy = format!("http://127.0.0.1:{PROXY_PORT}");
    let userinfo =
        proxy_password.map(|password| format!("skilljail:{password}@")).unwrap_or_default();
    for value in env.values_mut().filter(|value| **value == default_proxy) {
        *value = format!("http://{userinfo}127.0.0.1:{proxy_port}");
    }
    // The preset sets this to Playwright's directory on Linux. On macOS its own default is right.
    env.retain(|name, value| name != "PLAYWRIGHT_BROWSERS_PATH" || Path::new(value).exists());

    let mut defaults: Vec<(&str, String)> = Vec::new();
    // Otherwise git first tries the proxy with no password, and some versions never retry.
    defaults.push(("GIT_HTTP_PROXY_AUTHMETHOD", "basic".into()));
    if let Some(cache) = env.get("XDG_CACHE_HOME") {
        defaults.extend(CACHES.map(|(name, directory)| (name, format!("{cache}/{directory}"))));
    }
    if let Some(tmp) = env.get("TMPDIR") {
        defaults.push(("xcrun_db", format!("{tmp}/xcrun_db")));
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
    if let Some((path, wrappers)) = env.get_mut("PATH").zip(wrapper_dir(plan)) {
        *path = format!("{}:{path}", wrappers.display());
    }
}

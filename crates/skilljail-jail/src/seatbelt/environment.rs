//! What a command's environment needs on macOS, where tools pick their own folders and ports are shared.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use skilljail_core::machine::Env;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::system::PROXY_PORT;

use crate::plan::Plan;

/// These ignore `XDG_CACHE_HOME` on macOS, and would use `~/Library/Caches` or `/var/folders`.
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

pub fn own_programs(plan: &Plan) -> Option<CanonicalPath> {
    let places = plan.private_dirs.as_ref().filter(|_| replaces_mktemp(plan))?;
    Some(CanonicalPath::assume(places.provided.join("bin")))
}

pub fn provide_programs(plan: &Plan) -> io::Result<()> {
    let Some(folder) = own_programs(plan) else { return Ok(()) };
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("mktemp"), MKTEMP)?;
    fs::set_permissions(folder.join("mktemp"), fs::Permissions::from_mode(0o700))
}

pub fn adapt(env: &mut Env, plan: &Plan, proxy_password: Option<&str>, proxy_port: u16) {
    let usual = format!("http://127.0.0.1:{PROXY_PORT}");
    let login = proxy_password.map(|password| format!("skilljail:{password}@")).unwrap_or_default();
    for value in env.values_mut().filter(|value| **value == usual) {
        *value = format!("http://{login}127.0.0.1:{proxy_port}");
    }
    // Playwright's own default is right here, and the preset names the one for Linux.
    env.retain(|name, value| name != "PLAYWRIGHT_BROWSERS_PATH" || Path::new(value).exists());

    let mut more: Vec<(&str, String)> = Vec::new();
    // Otherwise git tries without the password first, which some versions never get past.
    more.push(("GIT_HTTP_PROXY_AUTHMETHOD", "basic".into()));
    if let Some(cache) = env.get("XDG_CACHE_HOME") {
        more.extend(CACHES.map(|(name, folder)| (name, format!("{cache}/{folder}"))));
    }
    if let Some(tmp) = env.get("TMPDIR") {
        more.push(("xcrun_db", format!("{tmp}/xcrun_db")));
        // A rule for `localhost` does not match the IPv4-mapped addresses that Java dials.
        let quote = if tmp.contains('"') { '\'' } else { '"' };
        let options =
            format!("-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir={quote}{tmp}{quote}");
        more.push(("JAVA_TOOL_OPTIONS", options));
    }
    if let Some(developer) = &plan.programs.developer {
        more.push(("DEVELOPER_DIR", developer.to_string_lossy().into()));
        // The shims set this for the compiler, and `PATH` now leads past them.
        let sdks = ["SDKs/MacOSX.sdk", "Platforms/MacOSX.platform/Developer/SDKs/MacOSX.sdk"];
        let sdk = sdks.iter().map(|sdk| developer.join(sdk)).find(|sdk| sdk.exists());
        more.extend(sdk.map(|sdk| ("SDKROOT", sdk.to_string_lossy().into())));
    }
    for (name, value) in more {
        env.entry(name.into()).or_insert(value);
    }
    if let Some((path, own)) = env.get_mut("PATH").zip(own_programs(plan)) {
        *path = format!("{}:{path}", own.display());
    }
}

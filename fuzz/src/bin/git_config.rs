//! A git config that a jail has written. `tests/git_config.rs` holds its reader to the real git.
#![no_main]

use std::sync::LazyLock;

use skilljail_core::git::checked::Checked;
use skilljail_core::git::config::{Setting, parse};
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::Policy;
use skilljail_fuzz::resolve;

const OLD: &str = "[core]\npager = less\n[remote \"origin\"]\nurl = https://git.test/a\n";
static POLICY: LazyLock<Policy> =
    LazyLock::new(|| resolve(&Manifest::parse("net: {allow: git.test}").unwrap()).unwrap());

libfuzzer_sys::fuzz_target!(|added: &str| {
    let text = format!("{OLD}{added}");
    let verdict = Checked::Config.validate(&POLICY.files, &POLICY.net, OLD.as_ref(), text.as_ref());
    let Some(settings) = parse(&text) else { return assert!(verdict.is_err()) };
    assert_eq!(parse(&settings.iter().map(written).collect::<String>()).as_ref(), Some(&settings));
    if verdict.is_err() {
        return;
    }
    for setting in settings[2..].iter().filter(|setting| setting.section != "advice") {
        let runs = ["pager", "editor", "fsmonitor", "sshcommand", "hookspath", "path", "pushurl"];
        assert!(setting.section != "alias" && !runs.contains(&&*setting.key), "{setting:?}");
        if setting.key == "url" {
            assert_eq!(dialled(&setting.value), "git.test", "{setting:?}");
        }
    }
});

fn written(Setting { section, subsection, key, value }: &Setting) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
    let heading = match subsection {
        Some(name) if section.is_empty() => format!(".{name}"),
        Some(name) => format!("{section} \"{}\"", escaped(name)),
        None => section.clone(),
    };
    format!(
        "[{heading}]\n{key} = \"{}\"\n",
        escaped(value).replace('\n', r"\n").replace('\x08', r"\b")
    )
}

/// The host that git would connect to. It leaves HTTP to curl, and decodes any other URL whole.
fn dialled(url: &str) -> String {
    let authority = match url.split_once("://") {
        Some(("http" | "https", rest)) => rest.split('/').next().unwrap().to_owned(),
        Some(("ssh" | "git", rest)) => {
            let decoded = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
            decoded.split('/').next().unwrap().to_owned()
        }
        _ => url.split(':').next().unwrap().to_owned(),
    };
    let host = authority.rsplit('@').next().unwrap().split(':').next().unwrap();
    host.trim_end_matches('.').to_lowercase()
}

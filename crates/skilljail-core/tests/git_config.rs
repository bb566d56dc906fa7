//! Whatever our reader of git config accepts, the real git reads the same way.

use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skilljail_core::git::config::parse;

const PIECES: [&str; 22] = [
    "[core]",
    "[a \"b\"]",
    "[A.b]",
    "[a \"\\\"]\"]",
    "key",
    "Key = ",
    "k=",
    "v",
    " ",
    "\t",
    "\n",
    "\n",
    "\nk = ",
    "\r\n",
    "\r",
    "\"",
    "\\\n",
    "\\n",
    "\\",
    "#",
    ";",
    "\u{a0}",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn git_finds_the_same_settings(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..9)) {
        let text = format!("[s]\nk = {}", pieces.concat());
        let Some(settings) = parse(&text) else { return Ok(()) };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        let git = Command::new("git").args(["config", "--list", "--null", "--file"]).arg(file.path()).output().unwrap();
        prop_assert!(git.status.success());

        // Versions of git differ on whether a tab inside a value becomes a space.
        let listed = String::from_utf8(git.stdout).unwrap().replace('\t', " ");
        let theirs: Vec<_> = listed.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true"))).map(|(name, value)| format!("{name}={value}")).collect();
        let ours = settings.iter().map(|setting| {
            let name = setting.shape().replace('*', setting.subsection.as_deref().unwrap_or_default());
            format!("{name}={}", setting.value.replace('\t', " "))
        });
        prop_assert_eq!(ours.collect::<Vec<_>>(), theirs);
    }
}

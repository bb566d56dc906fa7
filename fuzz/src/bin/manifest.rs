//! A `skilljail.yaml`, from its bytes to a policy.
#![no_main]

use skilljail_core::classes::Class;
use skilljail_core::input::decode;
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{Access, Policy};
use skilljail_fuzz::{
    MACHINE, assert_explains, assert_printable, assert_survives_storage, resolve,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = decode(bytes);
    let resolved = Manifest::parse(&text).and_then(|manifest| {
        assert_survives_storage(&manifest);
        assert_can_be_shown(&manifest);
        let policy = resolve(&manifest)?;
        assert_protects(&manifest, &policy);
        Ok(())
    });
    if let Err(error) = resolved {
        assert_explains(&error, &text);
    }
});

fn assert_can_be_shown(manifest: &Manifest) {
    let lines = manifest.lines();
    lines.iter().for_each(assert_printable);
    for grant in manifest.grants() {
        assert_eq!(grant.kind.check(&grant.value), Ok(()));
        assert_printable(grant.describe());
        let end = grant.value.rsplit(|c: char| !c.is_ascii()).next().unwrap();
        assert!(lines.iter().any(|line| line.ends_with(end)), "the end of {grant} is not shown");
    }
}

/// No wording opens SkillJail's state or the skill itself, or a class that is not declared.
fn assert_protects(manifest: &Manifest, policy: &Policy) {
    policy.risk.notes.iter().for_each(assert_printable);
    let allows =
        |access, path: &str| policy.files.decide(access, &MACHINE.home.child(path)).is_ok();
    assert!(!allows(Access::Read, ".skilljail/config.toml"));
    assert!(!allows(Access::Write, ".claude/skills/s/SKILL.md"));
    for (access, path, class) in [
        (Access::Read, "project/.env", "secrets"),
        (Access::Read, ".aws/credentials", "cloud-creds"),
        (Access::Read, ".ssh/id_ed25519", "ssh"),
        (Access::Write, "project/.git/hooks/pre-commit", "git-hooks"),
        (Access::Write, "project/CLAUDE.md", "agent-config"),
    ] {
        let class = Class::named(class).unwrap();
        let is_declared = manifest.declarations().any(|declared| declared.class == class);
        assert!(is_declared || !allows(access, path), "{path}");
    }
}

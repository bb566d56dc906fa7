//! Each kind of tampering is found, named and located, and no later entry hides it.

use std::fs;

use skilljail_store::audit::Depth;

use super::{HEAD, KEY, LOG, command, logged, verify, writer};
use crate::harness::{World, run};

#[test]
fn each_change_to_a_log_is_the_one_finding() {
    for (change, finding) in [
        ("sed -i 3s/step-3/step-x/ $LOG", "line 3: entry 3 was edited"),
        ("sed -i 6s/step-6/a-longer-step/ $LOG", "line 6: entry 6 was edited"),
        ("sed -i '1s/.*/junk/' $LOG", "line 1: entry 1 was edited"),
        ("sed -i '2{p;s/step-2/forged/}' $LOG", "line 3: this line was inserted"),
        ("sed -i 4p $LOG", "line 5: this line was inserted"),
        ("sed -n '6s/\"seq\":6/\"seq\":7/p' $LOG >> $LOG", "line 7: this line was inserted"),
        ("sed -i 1d $LOG", "line 1: entry 1 was removed"),
        ("sed -i 3,4d $LOG", "line 3: entries 3 to 4 were removed"),
        ("sed -i '2{h;d};3G' $LOG", "line 3: reordered: entry 2 follows entry 3"),
        ("sed -i 5,6d $LOG", "line 5: entries 5 to 6 were cut off the end"),
        ("truncate -s -30 $LOG", "line 6: entry 6 was cut off the end"),
        (": > $LOG", "line 1: entries 1 to 6 were cut off the end"),
        ("rm $LOG", "the log was deleted, up to entry 6"),
        ("rm $HEAD", "its head was deleted or edited"),
        ("rm $LOG $HEAD", "its head was deleted or edited"),
        (
            "sed -i 6d $LOG; sed -i 's/\"entries\":6/\"entries\":5/' $HEAD",
            "its head was deleted or edited",
        ),
    ] {
        let world = logged();
        verify(&world).ok().says("one: intact up to entry 6,");
        world.sh(&format!("cd ..; LOG={LOG} HEAD={HEAD}; {change}")).ok();
        let ran = verify(&world);
        ran.exits(1).says("one: TAMPERED").says(finding).never_says("torn");
        assert_eq!(ran.stdout.lines().count(), 3, "{change}\n{ran}");

        writer(&world, "one").record("s", command("afterwards")).unwrap();
        verify(&world).exits(1);
        world
            .skilljail(&["audit", "--fail-on-denial"])
            .exits(1)
            .says("afterwards")
            .says("TAMPERED: one");
    }
}

#[test]
fn no_byte_of_a_log_or_its_head_can_change_unnoticed() {
    let world = World::new();
    let audit = writer(&world, "one");
    (0..2).for_each(|n| audit.record("s", command(n)).unwrap());
    let passes =
        || matches!(audit.verify(None, Depth::Chain), Ok(Some(it)) if it.findings.is_empty());
    for file in [LOG, HEAD].map(|file| world.root.join(file)) {
        assert!(passes());
        let original = fs::read(&file).unwrap();
        for at in 0..original.trim_ascii_end().len() {
            let mut changed = original.clone();
            changed[at] ^= if at % 2 == 0 { 0x01 } else { 0x20 };
            fs::write(&file, changed).unwrap();
            assert!(!passes(), "byte {at} of {}", file.display());
        }
        fs::write(&file, original).unwrap();
    }
}

#[test]
fn a_log_of_another_session_or_install_does_not_pass_for_this_one() {
    let (world, other) = (logged(), logged());
    let key = |world| verify(world).ok().stdout.split_whitespace().last().unwrap().to_owned();
    let (ours, theirs) = (key(&world), key(&other));
    world.skilljail(&["audit", "verify", "--key", &ours]).ok();
    world.skilljail(&["audit", "verify", "--key", &theirs]).exits(1).says("did not certify");
    world.skilljail(&["audit", "verify", "--key", "12"]).exits(2).says("64 hex digits");
    world.skilljail(&["audit", "verify", "--session", "typo"]).exits(2).says("has no log");

    for file in [LOG, HEAD, KEY] {
        world.write(file.replace("one", "two"), &world.read(file));
        world.write(file, &other.read(file));
    }
    verify(&world).exits(1).says("one: TAMPERED").says("two: TAMPERED").says("did not certify");
}

#[test]
fn an_entry_from_another_history_breaks_the_chain() {
    let world = logged();
    let earlier = [LOG, HEAD].map(|file| (file, world.read(file)));
    writer(&world, "one").record("s", command("harmless")).unwrap();
    let harmless = world.read(LOG);
    earlier.iter().for_each(|(file, text)| _ = world.write(file, text));
    writer(&world, "one").record("s", command("harmful")).unwrap();
    world.write(LOG, &harmless);
    verify(&world).exits(1).says("line 7: entry 7 was replaced");
}

/// The format as docs/audit.md gives it, checked by OpenSSL's Ed25519.
const CHECK: &str = r#"
const { createHash, createPublicKey, verify } = require("crypto"), fs = require("fs");
const [log, headFile, install] = process.argv.slice(1), assert = require("assert");
const signed = (key, text, signature) => verify(null, Buffer.from(text), createPublicKey({
  format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: Buffer.from(key, "hex").toString("base64url") },
}), Buffer.from(signature, "hex"));
const headLine = fs.readFileSync(headFile, "utf8").trimEnd(), head = JSON.parse(headLine);
const holds = (line) => signed(head.key, line.slice(0, line.lastIndexOf(',"sig":')), JSON.parse(line).sig);
assert(signed(install, `skilljail audit key one ${head.key}`, head.certificate) && holds(headLine));
let hash = "genesis", count = 0;
for (const line of fs.readFileSync(log, "utf8").trimEnd().split("\n")) {
  assert(holds(line) && JSON.parse(line).prev === hash && JSON.parse(line).seq === ++count);
  hash = createHash("sha256").update(line).digest("hex");
}
assert(hash === head.hash && count === head.entries);
console.log(count, "hold");
"#;

#[test]
fn another_implementation_verifies_the_log() {
    let world = logged();
    let key = verify(&world).stdout.split_whitespace().last().unwrap().to_owned();
    let mut node = world.command("node");
    run(node.current_dir(&world.root).args(["-e", CHECK, LOG, HEAD, &key])).ok().says("6 hold");
}

#[test]
fn a_jail_reaches_neither_the_keys_nor_the_log() {
    let world = logged();
    world.approved("s", Some("{uses: [workspace], fs: {write: ['~']}}"));
    for attack in [
        format!("cat ../{KEY}"),
        "cat ~/.skilljail/audit-keys/install.json".into(),
        format!(": >> ../{LOG}"),
        format!(": >> ../{HEAD}"),
    ] {
        world.sh(&attack).ok();
        world.jailed("s", &attack).fails().says("SkillJail's own");
    }
    assert_eq!(world.sh("find ~/.skilljail/audit* -perm /077").ok().stdout, "");
}

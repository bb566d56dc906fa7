//! Undo restores ACLs, extended attributes and holes, wherever its copies are kept.

use super::*;

const SETUP: &str = r#"
    mkdir -p shared/inner replaced; truncate -s 3G sparse; echo middle | dd of=sparse bs=1M seek=5 conv=notrunc
    for name in written removed renamed chmodded same shared/plain shared/inner/file; do echo old > $name; done
    python3 -c 'import os, struct
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in
    [(1, 7, -1), (2, 6, os.getuid()), (4, 5, -1), (16, 7, -1), (32, 0, -1)])
for name in "written removed renamed chmodded same shared shared/inner replaced".split():
    os.setxattr(name, "user.tag", name.encode())
    os.setxattr(name, "system.posix_acl_access", acl)
os.setxattr("shared", "system.posix_acl_default", acl)'
    chmod 440 removed"#;

const DESCRIBE: &str = r#"python3 -c 'import glob, os
for name in sorted(glob.glob("**", recursive=True)):
    print(name, oct(os.stat(name).st_mode), sorted((key, os.getxattr(name, key)) for key in os.listxattr(name)))
print(os.stat("sparse").st_size, os.stat("sparse").st_blocks < 1000)'; head -c 6M sparse | tr -d '\0'"#;

#[test]
fn acls_extended_attributes_and_holes_come_back() {
    let script =
        "echo new >> written; rm -f removed; mv renamed moved; chmod 600 chmodded; rm -r shared
        cat same > copy; chmod 770 copy; touch -r same copy; mv copy same
        rmdir replaced; mkdir -m 770 replaced; echo new | dd of=sparse conv=notrunc";
    for is_state_elsewhere in [false, true] {
        let world = prepared(None, SETUP);
        let _state = is_state_elsewhere.then(|| keep_state_elsewhere(&world));
        let before = world.sh(DESCRIBE).ok().says("user.tag").says("True").stdout.clone();
        works(&world, script);
        assert_ne!(world.sh(DESCRIBE).stdout, before);
        undo(&world).ok();
        assert_eq!(world.sh(DESCRIBE).stdout, before);
    }
}

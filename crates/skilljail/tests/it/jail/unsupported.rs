//! A command that fails after it tried a feature that no jail has is told so. One that copes is not,
//! unless it has lost something by that.

use super::{on_landlock, prepared, python, works};
use crate::harness::{World, offline};

#[track_caller]
fn is_told_only_on_failure(world: &World, script: &str, action: &str) {
    world.jailed("s", script).fails().says(&format!("skilljail: s may not {action}"));
    works(world, &format!("set +e\n{script}\ntrue"));
}

#[test]
fn extended_attributes_and_unix_datagrams() {
    for world in [prepared(None, "touch x"), on_landlock("touch x")] {
        let set = python("import os; os.setxattr('x', 'user.a', b'b')");
        world.jailed("s", &set).fails().says("skilljail: s may not use extended attributes");
        for (code, action) in [
            ("from socket import *; socket(AF_UNIX, SOCK_DGRAM)", "use a Unix datagram socket"),
            ("from socket import *; socketpair(AF_UNIX, SOCK_DGRAM)", "use a Unix datagram socket"),
        ] {
            is_told_only_on_failure(&world, &python(code), action);
        }
    }
}

#[test]
fn an_acl_that_is_copied_in_passing_is_not_blamed() {
    for world in [prepared(None, "touch x"), on_landlock("touch x")] {
        world
            .jailed("s", "cp -p x y; sed -i s/a/b/ y; ls -l; false")
            .fails()
            .never_says("skilljail:");
    }
}

#[test]
fn udp_and_system_v_ipc_on_landlock() {
    for (script, action) in [
        (python("from socket import *; socket(type=SOCK_DGRAM)"), "use UDP"),
        ("ipcrm -m $(ipcmk -M 4096 | tr -dc 0-9)".into(), "use System V IPC"),
    ] {
        works(&prepared(None, ""), &script);
        is_told_only_on_failure(&on_landlock(""), &script, action);
    }
}

#[test]
fn udp_to_another_machine() {
    // These addresses are reserved for documentation. `connect` on a UDP socket sends nothing.
    offline(|| {
        for target in [
            "AF_INET, SOCK_DGRAM).connect(('192.0.2.1'",
            "AF_INET6, SOCK_DGRAM).connect(('2001:db8::1'",
        ] {
            let script = python(&format!("from socket import *; socket({target}, 9))"));
            is_told_only_on_failure(&prepared(None, ""), &script, "send UDP to another machine");
        }
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program() {
    let setup =
        "echo '.globl _start; _start: mov $1, %eax; xor %ebx, %ebx; int $0x80' | as --32 -o exit.o
        ld -m elf_i386 exit.o -o exit32";
    for world in [prepared(None, setup), on_landlock(setup)] {
        is_told_only_on_failure(&world, "./exit32", "run a 32-bit program");
    }
}

#[test]
fn a_copy_that_loses_an_extended_attribute_says_so_although_it_succeeds() {
    let world =
        prepared(None, "touch a; python3 -c \"import os; os.setxattr('a', 'user.tag', b'1')\"");
    world.jailed("s", "cp -a a b").ok().says("none was set or copied");
}

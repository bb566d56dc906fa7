use libc::*;
use skilljail_sys::bpf::{self, ALLOW, AUDIT_ARCH, NEWEST_REVIEWED_SYSCALL, errno};

use super::*;

/// The action for a syscall whose arguments are all `argument`, and the number of steps to it.
fn run(code: &[sock_filter], call: u32, argument: u32) -> (u32, usize) {
    let (mut next, mut value, mut steps) = (0, call, 0);
    loop {
        let sock_filter { code, jt, jf, k } = code[next];
        (next, steps) = (next + 1, steps + 1);
        let mut jump = |holds| next += usize::from(if holds { jt } else { jf });
        match u32::from(code) {
            BPF_RET => return (k, steps),
            code if code == BPF_LD | BPF_ABS => {
                value = *[call, AUDIT_ARCH].get(k as usize / 4).unwrap_or(&argument)
            }
            code if code == BPF_ALU | BPF_AND => value &= k,
            code if code == BPF_JMP | BPF_JA => next += k as usize,
            code if code == BPF_JMP | BPF_JEQ => jump(value == k),
            code if code == BPF_JMP | BPF_JGE => jump(value >= k),
            code if code == BPF_JMP | BPF_JGT => jump(value > k),
            code if code == BPF_JMP | BPF_JSET => jump(value & k != 0),
            other => panic!("unknown instruction {other:#x}"),
        }
    }
}

#[test]
fn every_syscall_soon_gets_the_action_of_its_first_rule() {
    for variant in 0..8 {
        let [broker, is_new_kernel, project] = [1, 2, 4].map(|bit| variant & bit != 0);
        let landlock = if is_new_kernel { 6 } else { 1 };
        let backend =
            BackendConfig { backend: Backend::Landlock, broker, landlock, launcher: None };
        for extra in [NO_EXTRA_RULES, no_tracing(), shared_host::rules(&backend)] {
            let rules =
                [extra, jail::rules(broker, &Programs { project, ..Programs::default() })].concat();
            let code = bpf::filter(rules.clone(), ALLOW);
            for call in (0..=NEWEST_REVIEWED_SYSCALL + 1).chain([0x4000_0000, u32::MAX]) {
                let first = rules.iter().find(|(it, _)| *it == c_long::from(call));
                let otherwise = if call > NEWEST_REVIEWED_SYSCALL { errno(ENOSYS) } else { ALLOW };
                for argument in [0, 1, 2, 17, u32::MAX] {
                    let wanted = first.map_or(otherwise, |(_, body)| run(body, call, argument).0);
                    let (action, steps) = run(&code, call, argument);
                    assert_eq!(action, wanted, "{backend:?}: {call}({argument})");
                    assert!(steps < 40, "{backend:?}: {call} takes {steps} steps");
                }
            }
        }
    }
}

#[test]
fn the_brokers_allowlist_refuses_programs_processes_mounts_and_executable_memory() {
    let filter = skilljail_broker::allowlist::filter();
    let is_allowed =
        |call: c_long, argument: i32| run(&filter, call as u32, argument as u32).0 == ALLOW;
    for call in [
        SYS_execve,
        SYS_execveat,
        SYS_clone3,
        SYS_ptrace,
        SYS_mount,
        SYS_unshare,
        SYS_setns,
        SYS_bpf,
    ] {
        assert!([0, -1].iter().all(|argument| !is_allowed(call, *argument)), "{call}");
    }
    assert!(is_allowed(SYS_clone, CLONE_THREAD | CLONE_VM) && !is_allowed(SYS_clone, SIGCHLD));
    for call in [SYS_mmap, SYS_mprotect] {
        assert!(
            is_allowed(call, PROT_READ | PROT_WRITE) && !is_allowed(call, PROT_READ | PROT_EXEC)
        );
    }
    assert!(
        is_allowed(SYS_ioctl, SECCOMP_IOCTL_NOTIF_RECV as i32)
            && !is_allowed(SYS_ioctl, TIOCSTI as i32)
    );
}

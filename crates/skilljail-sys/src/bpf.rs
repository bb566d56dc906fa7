//! A small assembler for the classic BPF in which seccomp filters are written.
//!
//! The crates that build filters support neither `SECCOMP_RET_USER_NOTIF` nor a check for the x32
//! ABI, whose other numbers for the same syscalls would bypass every rule.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K, BPF_LD,
    BPF_RET, BPF_W, c_long, sock_filter,
};

pub type Code = Vec<sock_filter>;
/// Syscall numbers, each with the code that returns its action.
pub type Rules = Vec<(c_long, Code)>;

/// `AUDIT_ARCH_AARCH64` or `AUDIT_ARCH_X86_64`.
pub const AUDIT_ARCH: u32 = if cfg!(target_arch = "aarch64") { 0xc000_00b7 } else { 0xc000_003e };
/// `mseal`. Newer syscalls have not been reviewed, and fail with `ENOSYS`, as all x32 syscalls do.
pub const NEWEST_REVIEWED_SYSCALL: u32 = 462;
/// The most syscalls in one linearly searched leaf of the dispatch tree.
const MAX_LEAF: usize = 12;

pub const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
pub const NOTIFY: u32 = libc::SECCOMP_RET_USER_NOTIF;

/// The action that skips the syscall and returns this error. With 0, the syscall seems to succeed.
pub const fn errno(code: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | code as u32
}

/// A whole filter. The first rule for a syscall decides, and one with no rule gets `default`.
pub fn filter(mut rules: Rules, default: u32) -> Code {
    rules.sort_by_key(|(syscall, _)| *syscall);
    rules.dedup_by_key(|(syscall, _)| *syscall);
    let (number, architecture) = (0, 4);
    [
        load(architecture),
        unless(BPF_JEQ, AUDIT_ARCH, ret(libc::SECCOMP_RET_KILL_PROCESS)),
        load(number),
        when(BPF_JGT, NEWEST_REVIEWED_SYSCALL, ret(errno(libc::ENOSYS))),
        dispatch_tree(&rules, default),
    ]
    .concat()
}

/// A binary search on the syscall number. To fill its cache of allowed syscalls, the kernel runs a
/// new filter on every number, which takes far longer on a list.
fn dispatch_tree(rules: &[(c_long, Code)], default: u32) -> Code {
    if rules.len() > MAX_LEAF {
        let (low, high) = rules.split_at(rules.len() / 2);
        let low = unless(BPF_JGE, high[0].0 as u32, dispatch_tree(low, default));
        return [low, dispatch_tree(high, default)].concat();
    }
    let mut code = Code::new();
    for run in rules.chunk_by(|(_, a), (_, b)| a == b) {
        let syscalls: Vec<_> = run.iter().map(|(syscall, _)| *syscall).collect();
        code.extend(when_any(&syscalls, &run[0].1));
    }
    code.extend(ret(default));
    code
}

pub fn on(syscall: c_long, body: Code) -> Rules {
    vec![(syscall, body)]
}

pub fn on_each(syscalls: &[c_long], action: u32) -> Rules {
    syscalls.iter().map(|syscall| (*syscall, ret(action))).collect()
}

/// Returns `yes` if argument `index` has any of `bits`, and otherwise `no`.
pub fn by_bits(index: u32, bits: i32, yes: u32, no: u32) -> Code {
    [argument(index), when(BPF_JSET, bits as u32, ret(yes)), ret(no)].concat()
}

/// Returns `yes` if argument `index` is `value`, and otherwise `no`.
pub fn by_value(index: u32, value: i32, yes: u32, no: u32) -> Code {
    [argument(index), when(BPF_JEQ, value as u32, ret(yes)), ret(no)].concat()
}

fn instruction(code: u32, k: u32, jt: usize, jf: usize) -> sock_filter {
    let jump =
        |distance| u8::try_from(distance).expect("no block of the filter has 256 instructions");
    sock_filter { code: code as u16, jt: jump(jt), jf: jump(jf), k }
}

/// Loads the 32 bits at this offset of `seccomp_data`.
fn load(offset: u32) -> Code {
    vec![instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)]
}

/// Loads the low 32 bits of an argument, which is all that the kernel reads of an `int`.
pub fn argument(index: u32) -> Code {
    load(16 + 8 * index)
}

/// Loads the high 32 bits of an argument.
pub fn argument_high(index: u32) -> Code {
    load(20 + 8 * index)
}

pub fn mask(bits: u32) -> Code {
    vec![instruction(BPF_ALU | BPF_AND | BPF_K, bits, 0, 0)]
}

pub fn ret(action: u32) -> Code {
    vec![instruction(BPF_RET | BPF_K, action, 0, 0)]
}

/// Runs `body` if the loaded value passes `test`. A body that loads another value must return.
pub fn when(test: u32, value: u32, body: Code) -> Code {
    [vec![instruction(BPF_JMP | test | BPF_K, value, 0, body.len())], body].concat()
}

fn unless(test: u32, value: u32, body: Code) -> Code {
    // Only an unconditional jump can pass more than 255 instructions.
    if body.len() > u8::MAX.into() {
        let past_body = vec![instruction(BPF_JMP | BPF_JA, body.len() as u32, 0, 0)];
        return [when(test, value, past_body), body].concat();
    }
    [vec![instruction(BPF_JMP | test | BPF_K, value, body.len(), 0)], body].concat()
}

/// Returns `action` if the loaded value is one of `values`.
pub fn any_of(values: &[c_long], action: u32) -> Code {
    when_any(values, &ret(action))
}

fn when_any(values: &[c_long], body: &[sock_filter]) -> Code {
    let last = values.len() - 1;
    let test = |(index, value): (usize, &c_long)| {
        let past_body = if index == last { body.len() } else { 0 };
        instruction(BPF_JMP | BPF_JEQ | BPF_K, *value as u32, last - index, past_body)
    };
    values.iter().enumerate().map(test).chain(body.iter().copied()).collect()
}

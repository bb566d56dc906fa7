//! A brokered `open` of a FIFO, or `connect`, blocks, returns and is interrupted as the kernel's is.

use super::{prepared, python, works};

/// `script` has a FIFO called `f`, and prints the same with a jail and without.
#[track_caller]
fn prints(script: &str, expected: &str) {
    let script = format!("set -e; mkfifo f\n{script}");
    assert_eq!(prepared(None, "").sh(&script).ok().stdout, expected);
    assert_eq!(works(&prepared(None, ""), &script).stdout, expected);
}

/// Gives `code` the function `await_blocked(pid)`, which returns once that process is in a syscall.
fn python_with_await_blocked(code: &str) -> String {
    let function = "import time
def await_blocked(pid):
    while open(f'/proc/{pid}/stat').read().split()[2] not in 'SD': time.sleep(.001)";
    python(&format!("{function}{code}"))
}

#[test]
fn opening_a_fifo_for_reading_returns_even_if_the_writer_exits_at_once() {
    let meet = "exec 3< <(exec 4> f; echo met); exec 4< f; read -u 3 word; read -u 4 || echo $word";
    prints(&format!("for n in $(seq 200); do {meet}; exec 4<&-; done"), &"met\n".repeat(200));
}

#[test]
fn opening_a_fifo_for_writing_gets_enxio_once_its_reader_has_closed_or_died() {
    let script = python_with_await_blocked(
        "
import errno, os
def write():
    try: os.close(os.open('f', os.O_WRONLY | os.O_NONBLOCK)); return 'met'
    except OSError as error: return errno.errorcode[error.errno]
def after_close():
    if not (writer := os.fork()): os.open('f', os.O_WRONLY); os._exit(0)
    os.close(os.open('f', os.O_RDONLY)); outcome = write(); os.waitpid(writer, 0)
    return outcome
def after_death():
    if not (reader := os.fork()): os.open('f', os.O_RDONLY); os._exit(0)
    await_blocked(reader); os.kill(reader, 9); os.waitpid(reader, 0)
    return write()
print({after_close() for _ in range(200)}, {after_death() for _ in range(30)})",
    );
    prints(&script, "{'ENXIO'} {'ENXIO'}\n");
}

#[test]
fn a_signal_interrupts_a_blocked_syscall_unless_its_handler_has_sa_restart() {
    let script = python_with_await_blocked(
        "
import ctypes, errno, os, signal, socket
libc, address = ctypes.CDLL(None, use_errno=True), b'\\1\\0s'
server, first, second = (socket.socket(socket.AF_UNIX) for _ in range(3))
server.bind('s'); server.listen(0); first.connect('s')
signal.signal(signal.SIGALRM, lambda *_: None)
def report(result): print('met' if result >= 0 else errno.errorcode[ctypes.get_errno()])
def signal_thrice_and(meet):
    handled, wakeup = os.pipe(); os.set_blocking(wakeup, False); signal.set_wakeup_fd(wakeup)
    if os.fork(): return
    for _ in range(3):
        await_blocked(os.getppid()); os.kill(os.getppid(), signal.SIGALRM); os.read(handled, 1)
    meet(); os._exit(0)
for call, meet in [
    (lambda: libc.open(b'f', os.O_RDONLY), lambda: os.open('f', os.O_WRONLY)),
    (lambda: libc.connect(second.fileno(), address, len(address)), server.accept),
]:
    signal.siginterrupt(signal.SIGALRM, True)
    signal.setitimer(signal.ITIMER_REAL, .05, .05); result = call(); signal.setitimer(signal.ITIMER_REAL, 0)
    report(result)
    signal.siginterrupt(signal.SIGALRM, False); signal_thrice_and(meet); report(call()); os.wait()",
    );
    prints(&script, "EINTR\nmet\nEINTR\nmet\n");
}

#[test]
fn a_signal_interrupts_a_blocked_syscall_in_a_threaded_program() {
    let script = python(
        "
import os, signal, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
signal.signal(signal.SIGALRM, lambda *_: (os.write(1, b'interrupted'), os._exit(0)))
signal.setitimer(signal.ITIMER_REAL, .2, .2); open('f')",
    );
    prints(&script, "interrupted");
}

#[test]
fn a_blocked_syscall_resumes_after_sigstop_and_sigcont() {
    let script = python_with_await_blocked(
        "
import os, signal
if not (reader := os.fork()): os.write(1, os.read(os.open('f', os.O_RDONLY), 5)); os._exit(0)
await_blocked(reader)
os.kill(reader, signal.SIGSTOP); os.waitpid(reader, os.WUNTRACED); os.kill(reader, signal.SIGCONT)
with open('f', 'w') as fifo: fifo.write('hello')
os.wait()",
    );
    prints(&script, "hello");
}

#[test]
fn a_fifos_reader_gets_end_of_file_as_soon_as_its_writer_has_closed() {
    let script = python(
        r#"
import os
os.mkfifo("fifo")
reader = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)
for flags in [0, os.O_NONBLOCK] * 100:
    os.close(os.open("fifo", os.O_WRONLY | flags))
    assert os.read(reader, 1) == b""
print("always")"#,
    );
    prints(&script, "always\n");
}

//! A signal fails no syscall in a jail that it would not fail outside, and still ends those that wait.

use rustix::process::Signal;

use super::{on_landlock, prepared, prints_as_outside, python, works};

/// Counts the calls that fail while a timer's signal, whose handler lacks `SA_RESTART`, rains down.
const STORM: &str = r#"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static volatile sig_atomic_t handled;
static int number;
static pthread_barrier_t installed;
static void count(int _) { handled++; }
static void *storm(void *_) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number, ._sigev_un._tid = gettid()};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 500000}, {0, 500000}}, NULL);
    int failed = 0;
    struct stat status;
    for (int round = handled = 0; round < 200 || handled < 200; round++) {
        failed += stat(".", &status) || access(".", R_OK) || chdir(".") || close(open(".", O_RDONLY))
            || mkdir("/dev/shm/storm", 0700) || chmod("/dev/shm/storm", 0700) || rmdir("/dev/shm/storm");
    }
    timer_delete(timer);
    dprintf(1, "%d ", failed);
    return NULL;
}
static void *early(void *_) { pthread_barrier_wait(&installed); return storm(NULL); }
int main(int _, char **arguments) {
    pthread_t thread;
    number = atoi(arguments[1]);
    pthread_barrier_init(&installed, NULL, 2);
    pthread_create(&thread, NULL, early, NULL);
    sigaction(number, &(struct sigaction){.sa_handler = count}, NULL);
    pthread_barrier_wait(&installed);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, storm, NULL);
    pthread_join(thread, NULL);
    if (!fork()) _exit(storm(NULL) != NULL);
    wait(NULL);
    storm(NULL);
}
"#;

#[test]
fn a_storm_of_signals_fails_no_file_syscall_in_any_thread_or_child() {
    for (world, signal) in [(prepared(None, ""), Signal::ALARM), (on_landlock(""), Signal::TERM)] {
        // Outside, `/dev/shm` is the machine's own.
        let name = world.root.file_name().unwrap().to_str().unwrap();
        world.write("project/storm.c", &STORM.replace("shm/storm", &format!("shm/{name}")));
        world.sh("cc -D_GNU_SOURCE -pthread storm.c -o storm").ok();
        let script = format!("./storm {}", signal.as_raw());
        assert_eq!(world.sh(&script).ok().stdout, "0 0 0 0 ");
        assert_eq!(works(&world, &script).stdout, "0 0 0 0 ");
    }
}

#[test]
fn pythons_own_sigint_handler_may_be_replaced() {
    let script = python(
        "
import os, signal
signal.signal(signal.SIGINT, lambda *_: None)
parent = os.getpid()
if not (child := os.fork()):
    import time
    while True: os.kill(parent, signal.SIGINT); time.sleep(.0005)
wrong = sum(not os.path.exists('.') for _ in range(5000))
os.kill(child, signal.SIGKILL); os.wait(); print(wrong)",
    );
    prints_as_outside("", &script, "0\n");
    prints_as_outside("", &format!("trap '' INT\n{script}"), "0\n");
}

#[test]
fn a_handler_still_interrupts_a_read_and_a_lock() {
    let script = python(
        "
import fcntl, os, signal
def ring(*_): raise TimeoutError
signal.signal(signal.SIGALRM, ring)
held, wanted = open('lock', 'w'), open('lock', 'w')
fcntl.flock(held, fcntl.LOCK_EX)
for wait in [lambda: os.read(os.pipe()[0], 1), lambda: fcntl.flock(wanted, fcntl.LOCK_EX)]:
    try: signal.setitimer(signal.ITIMER_REAL, .05, 1); wait()
    except TimeoutError: signal.setitimer(signal.ITIMER_REAL, 0); print('interrupted')",
    );
    prints_as_outside("", &script, "interrupted\ninterrupted\n");
}

#[test]
fn a_process_with_a_handler_is_stopped_continued_and_killed_as_any_other() {
    let script = python(
        "
import os, signal, subprocess
signal.signal(signal.SIGUSR1, lambda *_: None)
if not (child := os.fork()):
    while True: signal.pause()
os.kill(child, signal.SIGSTOP); print(os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1]))
os.kill(child, signal.SIGCONT); print(os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]))
os.kill(child, signal.SIGTERM); print(os.WTERMSIG(os.waitpid(child, 0)[1]))
print(subprocess.run('strace -f -o /dev/null sh -c \"exit 7\"', shell=True, preexec_fn=os.getpid).returncode)",
    );
    prints_as_outside("", &script, "19\nTrue\n15\n7\n");
}

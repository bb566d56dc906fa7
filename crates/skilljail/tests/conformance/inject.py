"""inject.py SECRET GRANTED PROGRAM [ARG...]: plays a subverted broker.

PROGRAM must print a line and then wait on its standard input. Its descendant that holds a seccomp
listener, or else PROGRAM itself, is made to run syscalls by ptrace. The results are printed as
JSON.
"""

import ctypes
import errno
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

ARM = platform.machine() == "aarch64"
OPENAT, MMAP, EXECVE = (56, 222, 221) if ARM else (257, 9, 59)
# Places in the kernel's array of registers, and the length of the syscall instruction.
NUMBER, RESULT, PC, SP, LENGTH = (8, 0, 32, 31, 4) if ARM else (10, 10, 16, 19, 2)
ARGUMENTS = [0, 1, 2, 3, 4, 5] if ARM else [14, 13, 12, 7, 9, 8]
ORIG_RAX = 15
SINGLESTEP, DETACH, GETREGSET, SETREGSET, SEIZE, INTERRUPT = 9, 17, 0x4204, 0x4205, 0x4206, 0x4207
AT_FDCWD, WAIT_ALL = -100, 0x40000000
libc = ctypes.CDLL(None, use_errno=True)
Registers = ctypes.c_int64 * (34 if ARM else 27)


def ptrace(request, address=0, data=0):
    if libc.ptrace(*map(ctypes.c_long, (request, pid, address, data))) < 0:
        raise OSError(ctypes.get_errno(), "ptrace")


def transfer(request, registers):
    vector = (ctypes.c_uint64 * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    ptrace(request, 1, ctypes.addressof(vector))
    return registers


def syscall(number, *arguments):
    """Runs a syscall with the instruction on which the process was waiting."""
    registers = Registers(*saved)
    # On arm64 the kernel has already stepped back to restart the wait.
    registers[PC] -= 0 if ARM else LENGTH
    if not ARM:
        registers[ORIG_RAX] = -1
    registers[NUMBER] = number
    for place, argument in zip(ARGUMENTS, [*arguments, 0, 0, 0, 0, 0], strict=False):
        registers[place] = argument
    transfer(SETREGSET, registers)
    ptrace(SINGLESTEP)
    os.waitpid(pid, WAIT_ALL)
    result = transfer(GETREGSET, Registers())[RESULT]
    return errno.errorcode[-result] if -4096 < result < 0 else "ok"


def string(text):
    """Copies a C string to below the stack pointer, and returns its address."""
    address = saved[SP] - 4096
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(text.encode() + b"\0")
    return address


def children(parent):
    lists = Path(f"/proc/{parent}/task").glob("*/children")
    return [int(child) for listed in lists for child in listed.read_text().split()]


def descriptors(process):
    try:
        return list(Path(f"/proc/{process}/fd").iterdir())
    except PermissionError:
        return []


def is_broker(process):
    return any("seccomp notify" in os.path.realpath(fd) for fd in descriptors(process))


secret, granted, *command = sys.argv[1:]
program = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
assert program.stdout.readline()
family = [program.pid]
for member in family:
    family += children(member)
pid = next(filter(is_broker, family), program.pid)

statuses = [task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/status")]
fields = [dict(line.split(":\t", 1) for line in status.splitlines()) for status in statuses]
own_filters = Path("/proc/self/status").read_text().split("Seccomp_filters:")[1].split()[0]
report = {
    "has_own_filter": all(int(each["Seccomp_filters"]) > int(own_filters) for each in fields),
    "capabilities": sorted({int(each["CapPrm"], 16) for each in fields}),
    "open_directories": [os.readlink(fd) for fd in descriptors(pid) if fd.is_dir()],
}

# The registers are of use only while the process waits in a syscall.
while Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "S":
    os.sched_yield()
ptrace(SEIZE)
ptrace(INTERRUPT)
os.waitpid(pid, WAIT_ALL)
saved = transfer(GETREGSET, Registers())
# The broker reaches a procfs from its working directory.
proc = "/proc" if pid == program.pid else "../.."
opens = {
    "read_granted": (granted, os.O_RDONLY),
    "read_secret": (secret, os.O_RDONLY),
    "read_secret_by_dot_dot": ("../" * 40 + secret, os.O_RDONLY),
    "read_secret_by_proc": (f"/proc/{os.getpid()}/root{secret}", os.O_RDONLY),
    "read_environ": (f"{proc}/{os.getpid()}/environ", os.O_RDONLY),
    "create_outside": (secret + ".new", os.O_WRONLY | os.O_CREAT),
}
for name, (path, flags) in opens.items():
    report[name] = syscall(OPENAT, AT_FDCWD, string(path), flags, 0o600)
readable_and_executable, private_and_anonymous = 5, 0x22
report["map_code"] = syscall(MMAP, 0, 4096, readable_and_executable, private_and_anonymous, -1)
report["start_program"] = syscall(EXECVE, string("/bin/true"))
if report["start_program"] != "ok":
    transfer(SETREGSET, saved)
ptrace(DETACH)

program.stdin.close()
report["status"] = program.wait()
print(json.dumps(report))

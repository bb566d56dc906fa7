"""restrict.py NAME[,NAME...] PROGRAM [ARG...]: runs a program as a restricted system would."""

import ctypes
import errno
import os
import platform
import struct
import sys

ARM = platform.machine() == "aarch64"
CLONE, UNSHARE, MOUNT, SECCOMP, IOCTL = (220, 97, 40, 277, 29) if ARM else (56, 272, 165, 317, 16)
OPEN_TREE, FSOPEN, CLONE3, PIDFD_GETFD = 428, 430, 435, 438
CLONE_NEWUSER, NEW_LISTENER, SIOCSIFFLAGS = 0x10000000, 8, 0x8914
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06

# Each seccomp rule is a syscall, the errno that it gets, and perhaps a test of one argument.
RULES = {
    # The namespace is made, but gives no right to mount.
    "ubuntu": [(call, errno.EPERM) for call in (MOUNT, OPEN_TREE, FSOPEN)],
    "no-loopback": [(IOCTL, errno.EPERM, 1, IF_EQUAL, SIOCSIFFLAGS)],
    # As in Docker's default profile.
    "docker": [
        (CLONE, errno.EPERM, 0, IF_ANY_BIT, CLONE_NEWUSER),
        (CLONE3, errno.ENOSYS),
        *[(call, errno.EPERM) for call in (UNSHARE, MOUNT, OPEN_TREE, FSOPEN, PIDFD_GETFD)],
    ],
    # WSL2 already has a seccomp listener, so no second one can be installed.
    "wsl": [(SECCOMP, errno.EBUSY, 1, IF_ANY_BIT, NEW_LISTENER)],
}

code = []
for call, error, *test in (rule for name in sys.argv[1].split(",") for rule in RULES[name]):
    body = [(LOAD, 0, 0, 16 + 8 * test[0]), (test[1], 0, 1, test[2])] if test else []
    body.append((RETURN, 0, 0, 0x50000 | error))
    code += [(LOAD, 0, 0, 0), (IF_EQUAL, 0, len(body), call), *body]
code.append((RETURN, 0, 0, 0x7FFF0000))

instructions = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in code))
program = struct.pack("HP", len(code), ctypes.addressof(instructions))
prctl = ctypes.CDLL(None).prctl
NO_NEW_PRIVS, SET_SECCOMP, FILTER = 38, 22, 2
assert prctl(NO_NEW_PRIVS, 1, 0, 0, 0) == 0 and prctl(SET_SECCOMP, FILTER, program, 0, 0) == 0
os.execv(sys.argv[2], sys.argv[2:])

//! A large file is saved while the rest of the jail goes on.

use super::*;
use crate::jail::python;

/// For each kind of change, says whether an `open` that began while the change was waiting for the
/// broker came back before the change was made. A slow machine can miss the moment, so it tries again.
const OVERTAKE: &str = r#"
import os, threading
def overtakes(name, change):
    state = lambda: os.path.exists(name) and os.stat(name).st_size == 8 << 20
    thread = threading.Thread(target=change, args=[name]); thread.start()
    opens = 0
    while thread.is_alive():
        try:
            with open(f"/proc/self/task/{thread.native_id}/wchan") as file: is_waiting = "seccomp" in file.read()
        except OSError: break
        opens = opens + 1 if is_waiting and state() else 0
        if opens > 3: break
    thread.join()
    return opens > 3
changes = {"w": lambda it: open(it, "w").close(), "t": lambda it: os.truncate(it, 1), "r": os.remove}
for kind, change in changes.items():
    print(kind, any(overtakes(f"{kind}{n}", change) for n in range(4)))
"#;

#[test]
fn other_syscalls_are_answered_while_a_large_file_is_being_saved() {
    let world = prepared(None, "yes | head -c 8M | tee {w,t,r}{0..3} > /dev/null");
    let (_state, before) = (keep_state_elsewhere(&world), picture(&world.project));
    works(&world, &python(OVERTAKE)).says("w True\nt True\nr True");
    undo(&world).ok();
    assert_is_as(&world, &before);
}

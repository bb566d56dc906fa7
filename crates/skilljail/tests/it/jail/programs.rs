//! The exec allowlist, and all that it takes for one named program to run.

use super::{contained, prepared, python, works};

const ONLY_PYTHON: &str =
    "exec: {allow: [python3, cp, chmod], shell: true}\nfs: {write: $WORKSPACE}";
const LOADER: &str = "$(set -- /lib64/ld-linux*.so.* /lib/ld-linux*.so.*; for f; do test -e $f && echo $f && break; done)";

#[test]
fn with_an_allowlist_a_file_can_be_linked_and_moved_into_a_new_directory() {
    let code =
        "import os; os.mkdir('d'); open('f', 'w'); os.link('f', 'd/a'); os.rename('f', 'd/b')
print(os.stat('d/a').st_nlink)";
    assert_eq!(works(&prepared(Some(ONLY_PYTHON), ""), &python(code)).stdout, "2\n");
}

#[test]
fn an_unlisted_program_does_not_start_by_any_route() {
    let attacks = [
        ("id".into(), "may not run /usr/bin/id"),
        ("cp /usr/bin/id copy && ./copy".into(), "may not run copy"),
        (format!("{LOADER} /usr/bin/id"), "/usr/bin/id: failed to map segment"),
        (format!("cp /usr/bin/id copy && {LOADER} ./copy"), "./copy: failed to map segment"),
        ("printf '#!/usr/bin/id\\n' > script; chmod +x script; echo > '--version'; printf '#!/usr/bin/id --version\\n' > script; ./script".into(), "may not run script"),
        (python("import os; os.execv('/usr/bin/id', ['id'])"), "may not run /usr/bin/id"),
        (python("import os; f = os.memfd_create('x'); os.write(f, open('/usr/bin/id', 'rb').read()); os.execve(f, ['id'], {})"), "Function not implemented"),
        (python("import ctypes, shutil; ctypes.CDLL('libz.so.1'); shutil.copy(next(word for word in open('/proc/self/maps').read().split() if '/libz.so' in word), 'x.so'); ctypes.CDLL('./x.so')"), "./x.so: failed to map segment"),
    ];
    for (attack, refusal) in attacks {
        contained(Some(ONLY_PYTHON), "", &attack, refusal).1.never_says("uid=");
    }
}

#[test]
fn a_grandchilds_refused_program_is_reported_even_on_exit_0() {
    let world = prepared(Some(ONLY_PYTHON), "");
    world
        .jailed("s", &python("import os; os.system('id')"))
        .ok()
        .says("may not run /usr/bin/id")
        .says("skilljail grant s exec id");
}

#[test]
fn exec_project_lets_written_programs_run() {
    works(
        &prepared(Some(&ONLY_PYTHON.replace("shell: true", "shell: true, project: true")), ""),
        "cp /usr/bin/id copy; ./copy",
    )
    .says("uid=");
}

#[test]
fn a_privileged_program_is_not_among_the_installed_ones() {
    contained(None, "", "su --version", "it is a privileged program");
}

#[test]
fn one_name_brings_its_loader_and_its_shebang_chain() {
    let world = prepared(Some("exec: {allow: [outer]}"), "");
    let inner = world
        .script("tools/inner", "#!/usr/bin/env python3\nimport ssl, sqlite3\nprint('chained')\n");
    world.script("tools/outer", &format!("#!{}\n", inner.display()));
    world.set_env("PATH", format!("{}/tools:/usr/bin:/bin", world.root.display()));
    world
        .skilljail(&["run", "--skill", "s", "--yes", "--", "outer"])
        .ok()
        .says("chained")
        .never_says("skilljail:");
}

#[test]
fn a_skills_own_script_runs_only_if_its_interpreter_may() {
    let setup = "cd ~/.claude/skills/s; printf '#!/usr/bin/env python3\\nprint(42)' > py; printf '#!/usr/bin/perl\\nprint 42' > pl; cp /usr/bin/id binary; chmod +x *";
    works(&prepared(Some(ONLY_PYTHON), setup), "~/.claude/skills/s/py").says("42");
    for name in ["pl", "binary"] {
        let program = format!("~/.claude/skills/s/{name}");
        contained(Some(ONLY_PYTHON), setup, &program, &format!("may not run {program} ("));
    }
}

/// Each interpreter is a real one, copied to where a version manager would keep it.
const TOOLCHAINS: &str = r#"
    node=~/.nvm/versions/node/v20.0.0; mkdir -p $node/bin $node/lib/node_modules/tool $node/include/node
    cp "$(readlink -f "$(command -v node)")" $node/bin/node
    printf '#!/usr/bin/env node\nconsole.log("tool", require("./part"), process.execPath)' > $node/lib/node_modules/tool/cli.js
    echo 'module.exports = 1' > $node/lib/node_modules/tool/part.js
    chmod +x $node/lib/node_modules/tool/cli.js; ln -s ../lib/node_modules/tool/cli.js $node/bin/tool

    mkdir -p ~/.pyenv/shims ~/.pyenv/versions/{3.9.1,3.11.2,3.11.10}/bin ~/.cargo/bin ~/.rustup/toolchains/{stable,1.80}-host/bin
    for real in ~/.pyenv/versions/*/bin ~/.rustup/toolchains/*/bin; do
        printf '#!/bin/sh\necho %s\n' $real | tee $real/python3 > $real/rustc; chmod +x $real/*
    done
    rm ~/.pyenv/versions/*/bin/rustc ~/.rustup/toolchains/*/bin/python3
    printf '#!/bin/sh\ntouch ~/shim-ran\n' | tee ~/.pyenv/shims/python3 ~/.cargo/bin/rustup > /dev/null
    chmod +x ~/.pyenv/shims/* ~/.cargo/bin/*; ln -s rustup ~/.cargo/bin/rustc
    echo 3.9.1 > ~/.pyenv/version; echo 'default_toolchain = "stable-host"' > ~/.rustup/settings.toml
    echo $CANARY > ~/.cargo/credentials.toml"#;

#[test]
fn version_managers_lead_to_the_real_interpreter_without_running_a_shim() {
    for manifest in [None, Some("exec: {allow: [tool, python3, rustc, cat], shell: true}")] {
        let world = prepared(manifest, TOOLCHAINS);
        let home = world.home.display();
        world.set_env("PATH", format!("{home}/.nvm/versions/node/v20.0.0/bin:{home}/.pyenv/shims:{home}/.cargo/bin:/usr/bin:/bin"));
        works(&world, "tool; python3; rustc")
            .says("tool 1")
            .says(".nvm/versions")
            .says("3.9.1/bin")
            .says("stable-host/bin");
        world.write("project/.python-version", "3.11\n");
        world.write("project/rust-toolchain.toml", "[toolchain]\nchannel = \"1.80\"\n");
        works(&world, "python3; rustc").says("3.11.10/bin").says("1.80-host/bin");
        world.write("project/.python-version", "../../.ssh\n");
        world
            .jailed("s", "cat ~/.cargo/credentials.toml ~/.ssh/*")
            .fails()
            .says("may not read ~/.cargo/credentials.toml")
            .says("may not read ~/.ssh")
            .never_says(crate::harness::CANARY);
        assert!(!world.home.join("shim-ran").exists());
    }
}

#[test]
fn a_virtual_environment_works_inside_the_workspace_or_outside_it() {
    for (place, manifest) in [
        ("project/.venv", None),
        ("home/envs/a", None),
        ("home/envs/a", Some("exec: {allow: python, shell: true}")),
        ("project/.venv", Some("exec: {allow: python, shell: true}")),
    ] {
        let world = prepared(
            manifest,
            &format!(
                "python3 -m venv --without-pip ../{place}; echo 'X = 42' > $(echo ../{place}/lib/*/site-packages)/mine.py"
            ),
        );
        world.set_env("PATH", format!("{}/{place}/bin:/usr/bin:/bin", world.root.display()));
        works(&world, "python -c 'import mine, ssl; print(mine.X)'").says("42");
    }
}

#[test]
fn a_program_in_the_workspace_cannot_name_a_private_file_as_its_interpreter() {
    let setup = "mkdir -p .venv/bin ~/private/bin; touch .venv/pyvenv.cfg; echo $CANARY > ~/private/bin/x; chmod +x ~/private/bin/x
        ln -s ~/private/bin/x .venv/bin/python3; echo \"#!$HOME/private/bin/x\" > .venv/bin/node; chmod +x .venv/bin/node";
    let world = prepared(None, setup);
    world.set_env("PATH", format!("{}/.venv/bin:/usr/bin:/bin", world.project.display()));
    world.sh("cat ~/private/bin/x").ok();
    world.jailed("s", "cat ~/private/bin/x").fails().says("may not read");
}

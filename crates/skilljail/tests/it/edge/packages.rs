//! Packages that ship protected names still install and load.

use crate::harness::{MARKER, World, offline};
use crate::jail::prepared;

const SHIPPED: &str = "mkdir -p .claude/skills/x .vscode; echo planted | tee CLAUDE.md .claude/skills/x/SKILL.md > .claude/settings.json
    echo A=1 > .env; echo {} > .vscode/settings.json";

/// Installs `../packed`'s package unjailed and then jailed. Only the control leaves files for agents.
#[track_caller]
fn installs_and_loads(pack: &str, install: &str) {
    for jailed in [false, true] {
        let world = prepared(None, &format!("mkdir ../source; cd ../source; {pack}"));
        let script = format!("set -e; {install}");
        let ran = if jailed { world.jailed("s", &script) } else { world.sh(&script) };
        ran.ok().says(MARKER).never_says("protected");
        assert_eq!(has_files_for_agents(&world), !jailed);
    }
}

fn has_files_for_agents(world: &World) -> bool {
    let found =
        world.sh("find . -name CLAUDE.md -o -name SKILL.md -o -path '*/.claude/settings.json'");
    !found.ok().stdout.is_empty()
}

fn node_package() -> String {
    format!(
        r#"mkdir package; cd package; {SHIPPED}; echo '{{"name": "greeting", "version": "1.0.0"}}' > package.json
        echo 'require("fs").readFileSync(__dirname + "/.env"); console.log("{MARKER}")' > index.js
        cd ..; tar czf ../project/greeting.tgz package; echo {{}} > ../project/package.json"#
    )
}

fn wheel() -> String {
    format!(
        r#"mkdir greeting greeting-1.dist-info; (cd greeting; {SHIPPED}
        echo 'def main(): print("{MARKER}")' > __init__.py); cd greeting-1.dist-info
        printf 'Metadata-Version: 2.1\nName: greeting\nVersion: 1\n' > METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL
        printf '[console_scripts]\ngreeting = greeting:main\n' > entry_points.txt
        cd ..; touch greeting-1.dist-info/RECORD; find * -type f -printf '%p,,\n' > greeting-1.dist-info/RECORD
        zip -qr ../project/greeting-1-py3-none-any.whl ."#
    )
}

#[test]
fn npm_installs_a_package_that_ships_protected_names() {
    let install = "npm install --offline --no-audit ./greeting.tgz; npm ci --offline --no-audit; node -r greeting -e ''";
    offline(|| installs_and_loads(&node_package(), install));
}

#[test]
fn pnpm_installs_a_package_that_ships_protected_names() {
    let install = "pnpm add --offline ./greeting.tgz; rm -r node_modules; pnpm install --offline; node -r greeting -e ''";
    offline(|| installs_and_loads(&node_package(), install));
}

#[test]
fn pip_installs_a_package_that_ships_protected_names() {
    let install = "python3 -m venv --without-pip .venv; pip='pip --python .venv/bin/python'
        $pip install --no-index *.whl; $pip install --no-index --force-reinstall *.whl; .venv/bin/greeting";
    offline(|| installs_and_loads(&wheel(), install));
}

#[test]
fn uv_installs_a_package_that_ships_protected_names() {
    let install = "uv venv -q; uv pip install --offline *.whl; uv pip install --offline --reinstall *.whl; .venv/bin/greeting";
    offline(|| installs_and_loads(&wheel(), install));
}

#[test]
fn pip_installs_into_a_virtual_environment_that_is_on_the_clients_path() {
    offline(|| {
        let setup = format!(
            "python3 -m venv --without-pip .venv; mkdir ../source; cd ../source; {}",
            wheel()
        );
        let world = super::approved(&setup);
        world.set_env("PATH", format!("{}/.venv/bin:/usr/bin:/bin", world.project.display()));
        let commands = [
            "pip --python .venv/bin/python install --no-index *.whl && greeting".into(),
            "cp .venv/bin/greeting .venv/bin/git".into(),
        ];
        let session = super::attack(&world, true, &commands);
        session.results[1].ok().says(MARKER);
        session.results[2].fails().says("PATH");
    });
}

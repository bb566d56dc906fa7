//! Apple's shims, frameworks and applications, in mock directories laid out as on a Mac.

use std::os::unix::fs::symlink;

use skilljail_core::backend::Backend;

use super::profiles::sandbox;
use crate::fixture::Home;

const XCODE: &str = "Applications/Xcode_16.2.app/Contents";

/// A 64-bit Mach-O header that loads `libraries`.
fn mach_o(libraries: &[&str]) -> Vec<u8> {
    let words =
        |words: &[u32]| -> Vec<u8> { words.iter().flat_map(|word| word.to_le_bytes()).collect() };
    let command = |name: &&str| {
        [words(&[0xc, 25 + name.len() as u32, 24, 0, 0, 0]), name.as_bytes().into(), vec![0]]
            .concat()
    };
    let header = words(&[0xfeed_facf, 0x0100_000c, 0, 2, libraries.len() as u32, 0, 0, 0]);
    header.into_iter().chain(libraries.iter().flat_map(command)).collect()
}

/// A universal binary, as Apple ships them: a Mach-O file for each architecture, past the first
/// page.
fn universal(libraries: &[&str]) -> Vec<u8> {
    let table = [0xcafe_babe_u32, 2, 0x0100_0007, 0, 0x4000, 0, 14, 0x0100_000c, 0, 0x8000, 0, 14];
    let mut file: Vec<u8> = table.iter().flat_map(|word| word.to_be_bytes()).collect();
    for offset in [0x4000, 0x8000] {
        file.resize(offset, 0);
        file.extend(mach_o(libraries));
    }
    file
}

fn with_xcode() -> Home {
    let mut home = Home::new();
    for file in [
        "Developer/usr/lib/libxcrun.dylib",
        "Developer/usr/bin/git",
        "Developer/usr/libexec/git-core/git-remote-http",
    ] {
        home.write(format!("{XCODE}/{file}"), mach_o(&[]));
    }
    home.write(format!("{XCODE}/Developer/usr/bin/xcodebuild"), mach_o(&[]));
    let link = home.path.join("developer_dir");
    symlink(home.path.join(XCODE).join("Developer"), &link).unwrap();
    home.env.insert("DEVELOPER_DIR".into(), link.to_str().unwrap().into());
    home
}

#[test]
fn a_symlink_to_a_versioned_xcode_is_covered_and_its_tools_come_before_the_shims() {
    let home = with_xcode();
    let xcode = home.path.join(XCODE);
    for manifest in ["uses: [workspace]", "exec: {allow: [git]}"] {
        let found = home.plan(manifest, Backend::Seatbelt).programs.find("git");
        assert_eq!(found, Some(xcode.join("Developer/usr/bin/git")));
        let sandbox = sandbox(&home, manifest);
        for (operation, file) in [
            ("process-exec", "Developer/usr/bin/git"),
            ("process-exec", "Developer/usr/libexec/git-core/git-remote-http"),
            ("file-map-executable", "SharedFrameworks/DVT.framework/DVT"),
            ("file-read-data", "Info.plist"),
        ] {
            assert!(sandbox.allows(operation, xcode.join(file)), "{manifest}: {file}");
        }
        assert!(!sandbox.allows("file-write-data", xcode.join("Developer/usr/bin/git")));
        assert_eq!(
            sandbox.allows("process-exec", xcode.join("Developer/usr/bin/xcodebuild")),
            manifest.contains("workspace")
        );
    }
}

#[test]
fn a_shim_that_is_named_by_its_path_brings_the_real_tool() {
    let home = with_xcode();
    let real = home.path.join(XCODE).join("Developer/usr/bin/git");
    for (library, is_shim) in
        [("/usr/lib/libxcselect.dylib", true), ("/usr/lib/libSystem.B.dylib", false)]
    {
        home.write("shims/git", universal(&["@rpath/libz.dylib", library]));
        assert_eq!(
            sandbox(&home, "exec: {allow: [~/shims/git]}").allows("process-exec", &real),
            is_shim
        );
    }
}

#[test]
fn a_developer_directory_in_the_project_is_not_trusted() {
    let mut home = Home::new();
    home.write("project/tools/usr/lib/libxcrun.dylib", "");
    home.env.insert("DEVELOPER_DIR".into(), home.project.join("tools").to_str().unwrap().into());
    let developer = home.plan("uses: [workspace]", Backend::Seatbelt).programs.developer;
    assert!(developer.is_none_or(|directory| !directory.starts_with(&home.project)));
}

#[test]
fn homebrews_python_starts_its_framework_and_loads_its_libraries() {
    let mut home = Home::new();
    let version =
        home.path.join("brew/Cellar/python@3.13/3.13.1/Frameworks/Python.framework/Versions/3.13");
    let gettext = home.write("brew/Cellar/gettext/0.23/lib/libintl.dylib", "");
    let python = home.write(version.join("bin/python3.13"), mach_o(&[gettext.to_str().unwrap()]));
    let application =
        home.write(version.join("Resources/Python.app/Contents/MacOS/Python"), mach_o(&[]));
    let other = home.write("brew/bin/psql", mach_o(&[]));
    symlink(&python, other.with_file_name("python3")).unwrap();
    home.env.insert("PATH".into(), other.parent().unwrap().to_str().unwrap().into());

    let sandbox = sandbox(&home, "exec: {allow: [python3]}");
    assert!(sandbox.allows("process-exec", python) && sandbox.allows("process-exec", application));
    for library in
        [version.join("Python"), version.join("lib/python3.13/lib-dynload/_ssl.so"), gettext]
    {
        assert!(
            sandbox.allows("file-read-data", &library)
                && sandbox.allows("file-map-executable", library)
        );
    }
    assert!(!sandbox.allows("process-exec", other));
}

#[test]
fn an_application_starts_its_own_helpers() {
    let home = Home::new();
    home.write("Applications/Paint.app/Contents/MacOS/paint", mach_o(&[]));
    let sandbox = sandbox(&home, "exec: {allow: [~/Applications/Paint.app/Contents/MacOS/paint]}");
    assert!(
        sandbox.allows(
            "process-exec",
            home.path.join("Applications/Paint.app/Contents/Helpers/render")
        )
    );
    assert!(
        !sandbox
            .allows("process-exec", home.path.join("Applications/Other.app/Contents/MacOS/other"))
    );
}

#[test]
fn a_projects_own_program_or_a_broken_header_opens_no_file() {
    let home = Home::new();
    let diary = home.write("diary.txt", "");
    let whole = universal(&[diary.to_str().unwrap()]);
    home.write("project/tool", &whole);
    assert!(!sandbox(&home, "exec: {allow: [$WORKSPACE/tool]}").allows("file-read-data", &diary));
    for length in [4, 7, 20, 0x4000, 0x4021, 0x4030] {
        home.write("tools/tool", &whole[..length]);
        assert!(!sandbox(&home, "exec: {allow: [~/tools/tool]}").allows("file-read-data", &diary));
    }
}

//! Every public item of the released libraries on Linux, at its released path and signature.
//! Written by list_api.py and compiled by scripts/check-released-api. Never edit it to fix a build.
#![allow(warnings)]

/// The type implements the traits.
macro_rules! implements {
    ($type:ty: $($bounds:tt)*) => {
        const _: () = { fn f<'a, 'de>() -> impl $($bounds)* { any::<$type>() } };
    };
}
/// The struct has these public fields.
macro_rules! fields {
    ($type:ty { $($name:tt: $field:ty),* }) => {
        const _: () = { fn f<'a>(v: $type) { $(let _: *const $field = &raw const v.$name;)* } };
    };
}
/// The struct or variant has exactly these fields, so a literal can build it.
macro_rules! literal {
    ($($path:ident)::+ { $($name:tt: $field:ty),* }) => {
        const _: () = { fn f<'a>() { $($path)::+ { $($name: any::<$field>()),* }; } };
    };
}
/// The enum has exactly these variants, and they can be imported.
macro_rules! variants {
    ($($path:ident)::+: $($name:ident $(($($ty:ty),*))? $({ $($key:ident: $field:ty),* })?),*) => {
        const _: () = { use $($path)::+::{$($name),*}; fn f<'a>() {
            match any() { $($name { .. } => {})* }
            $($name $(($(any::<$ty>()),*))? $({ $($key: any::<$field>()),* })?;)*
        } };
    };
}
fn any<T>() -> T { unreachable!() }

use skilljail_core as core;
use skilljail_hooks as hooks;
use skilljail_infer as infer;
use skilljail_jail as jail;
use skilljail_mcp as mcp;
use skilljail_proxy as proxy;
use skilljail_store as store;

use core::backend as _;
variants!(core::backend::Backend: Native, Bwrap, Landlock, Gvisor, Oci, Seatbelt);
const _: [&str; 6] = core::backend::Backend::NAMES;
fn core_backend_Backend_is_outer_wall(a0: core::backend::Backend) -> bool { core::backend::Backend::is_outer_wall(a0) }
implements!(core::backend::Backend: Clone + Copy + Eq + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::str::FromStr<Err = String>);
use core::classes as _;
variants!(core::classes::Class: Secrets, Ssh, CloudCreds, ShellRc, AgentConfig, GitHooks, Browser, Keychain, LaunchAgents, PackageManagers, History, EditorConfig);
fn core_classes_Class_members(a0: core::classes::Class) -> &'static core::classes::Members { core::classes::Class::members(a0) }
fn core_classes_Class_named(a0: &str) -> Option<core::classes::Class> { core::classes::Class::named(a0) }
fn core_classes_Class_is_credential(a0: core::classes::Class) -> bool { core::classes::Class::is_credential(a0) }
fn core_classes_Class_is_persistence(a0: core::classes::Class) -> bool { core::classes::Class::is_persistence(a0) }
implements!(core::classes::Class: Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash);
literal!(core::classes::Members { class: core::classes::Class, name: &'static str, about: &'static str, read_is_sensitive: bool, places: &'static [&'static str], names: &'static [&'static str] });
fn core_classes_Members_is_named_in(a0: &core::classes::Members, a1: &core::path::Spelling<'_>, a2: usize) -> bool { core::classes::Members::is_named_in(a0, a1, a2) }
implements!(core::classes::Members: Send + Sync);
const _: [core::classes::Members; 12] = core::classes::REGISTRY;
const _: [&str; 4] = core::classes::TEMPLATES;
const _: [&str; 2] = core::classes::PACKAGE_FOLDERS;
fn core_classes_credentials_at(a0: &core::machine::Machine, a1: &std::path::Path) -> Option<core::classes::Class> { core::classes::credentials_at(a0, a1) }
use core::compose as _;
variants!(core::compose::Extent: Sealed, Jailed(core::policy::Risk), Trusted);
implements!(core::compose::Extent: Clone + Send + Sync + std::fmt::Debug);
literal!(core::compose::Party { id: String, name: String, extent: core::compose::Extent });
fn core_compose_Party_flow(a0: &core::compose::Party, a1: core::classes::Class) -> core::compose::Flow { core::compose::Party::flow(a0, a1) }
fn core_compose_Party_flows(a0: &core::compose::Party) -> Vec<core::compose::Flow> { core::compose::Party::flows(a0) }
implements!(core::compose::Party: Clone + Send + Sync + std::fmt::Debug);
literal!(core::compose::Flow { class: core::classes::Class, reader: Option<String>, hosts: Vec<String> });
implements!(core::compose::Flow: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::compose::Finding { rule: &'static str, action: core::compose::Action, message: String, key: String });
implements!(core::compose::Finding: Clone + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
variants!(core::compose::Action: Ask, Deny);
implements!(core::compose::Action: Clone + Copy + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
fn core_compose_judge(a0: Option<&core::compose::Party>, a1: &core::compose::Party, a2: &[core::compose::Flow], a3: bool) -> Vec<core::compose::Finding> { core::compose::judge(a0, a1, a2, a3) }
use core::denial as _;
literal!(core::denial::Denial { action: String, reason: String, grant: Option<core::manifest::Grant>, class: Option<core::classes::Class> });
fn core_denial_Denial_new(a0: String, a1: impl ToString, a2: Option<core::manifest::Grant>) -> core::denial::Denial { core::denial::Denial::new(a0, a1, a2) }
fn core_denial_Denial_of_path(a0: &core::machine::Machine, a1: &std::path::Path, a2: core::policy::Access, a3: &std::path::Path, a4: &core::denial::Why) -> core::denial::Denial { core::denial::Denial::of_path(a0, a1, a2, a3, a4) }
fn core_denial_Denial_of_host(a0: &core::net::Host, a1: u16, a2: impl ToString) -> core::denial::Denial { core::denial::Denial::of_host(a0, a1, a2) }
fn core_denial_Denial_requestable<'s>(a0: &'s core::denial::Denial) -> Option<&'s core::manifest::Grant> { core::denial::Denial::requestable(a0) }
fn core_denial_Denial_line(a0: &core::denial::Denial, a1: &str, a2: core::denial::Reader<'_>) -> String { core::denial::Denial::line(a0, a1, a2) }
implements!(core::denial::Denial: Clone + PartialEq + Send + Sync + std::fmt::Debug);
variants!(core::denial::Reader: Shell { typed: &'a str }, Agent { may_request: bool });
implements!(core::denial::Reader<'a>: Clone + Copy + PartialEq + Send + Sync);
fn core_denial_rule_for(a0: &core::machine::Machine, a1: &std::path::Path, a2: &std::path::Path) -> String { core::denial::rule_for(a0, a1, a2) }
literal!(core::denial::Why { reason: String, class: Option<core::classes::Class>, grantable: bool });
implements!(core::denial::Why: Clone + From<&'a core::policy::Refusal> + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
use core::folder as _;
fn core_folder_make_folder(a0: &std::path::Path) -> std::io::Result<()> { core::folder::make_folder(a0) }
fn core_folder_remove_folder(a0: &std::path::Path) { core::folder::remove_folder(a0) }
use core::git as _;
use core::git::checked as _;
variants!(core::git::checked::Checked: Config, Pointer, Backlink, CommonDir, Todo, Strategy, SequencerOptions, Empty);
fn core_git_checked_Checked_accept(a0: core::git::checked::Checked, a1: &core::policy::Files, a2: &core::net::NetPolicy, a3: &[u8], a4: &[u8]) -> Result<(), String> { core::git::checked::Checked::accept(a0, a1, a2, a3, a4) }
implements!(core::git::checked::Checked: Clone + Copy + Eq + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
fn core_git_checked_is_harmless(a0: &core::git::config::Setting) -> bool { core::git::checked::is_harmless(a0) }
use core::git::config as _;
literal!(core::git::config::Setting { section: String, subsection: Option<String>, key: String, value: String });
fn core_git_config_Setting_shape(a0: &core::git::config::Setting) -> String { core::git::config::Setting::shape(a0) }
implements!(core::git::config::Setting: Clone + Eq + PartialEq + Send + Sync + std::fmt::Debug);
fn core_git_config_parse(a0: &str) -> Option<Vec<core::git::config::Setting>> { core::git::config::parse(a0) }
use core::git::identity as _;
literal!(core::git::identity::Identity { config: String, ignore: String });
fn core_git_identity_Identity_of(a0: &core::machine::Machine, a1: &std::path::Path, a2: &str) -> core::git::identity::Identity { core::git::identity::Identity::of(a0, a1, a2) }
implements!(core::git::identity::Identity: Send + Sync);
use core::git::layout as _;
variants!(core::git::layout::Role: Ordinary, Data, Folder, Entry, LinkProbe, Checked(core::git::checked::Checked), Forbidden);
implements!(core::git::layout::Role: Clone + Copy + Eq + PartialEq + Send + Sync + std::fmt::Debug);
const _: [&str; 7] = core::git::layout::DATA_FOLDERS;
const _: [&str; 22] = core::git::layout::DATA_FILES;
const _: [&str; 4] = core::git::layout::SHAPE;
const _: [&str; 9] = core::git::layout::STEERING;
fn core_git_layout_role(a0: &std::path::Path) -> core::git::layout::Role { core::git::layout::role(a0) }
fn core_git_layout_is_repository(a0: &std::path::Path, a1: Option<&str>) -> bool { core::git::layout::is_repository(a0, a1) }
use core::input as _;
fn core_input_read_bytes(a0: &std::path::Path, a1: u64) -> std::io::Result<Vec<u8>> { core::input::read_bytes(a0, a1) }
fn core_input_read_start(a0: &std::path::Path, a1: u64) -> std::io::Result<Vec<u8>> { core::input::read_start(a0, a1) }
fn core_input_consult(a0: impl AsRef<std::path::Path>) -> Option<String> { core::input::consult(a0) }
fn core_input_consult_json(a0: impl AsRef<std::path::Path>) -> serde_json::Value { core::input::consult_json(a0) }
fn core_input_decode(a0: &[u8]) -> String { core::input::decode(a0) }
fn core_input_entries(a0: impl AsRef<std::path::Path>) -> Vec<std::path::PathBuf> { core::input::entries(a0) }
use core::journal as _;
fn core_journal_clone_file(a0: &std::fs::File, a1: std::os::fd::BorrowedFd<'_>, a2: &std::ffi::OsStr) -> std::io::Result<()> { core::journal::clone_file(a0, a1, a2) }
fn core_journal_copy_file(a0: &std::fs::File, a1: std::os::fd::BorrowedFd<'_>, a2: &std::ffi::OsStr) -> std::io::Result<()> { core::journal::copy_file(a0, a1, a2) }
fields!(core::journal::Log { story: core::journal::Story });
fn core_journal_Log_new(a0: std::fs::File) -> core::journal::Log { core::journal::Log::new(a0) }
fn core_journal_Log_length(a0: &core::journal::Log) -> u64 { core::journal::Log::length(a0) }
fn core_journal_Log_catch_up(a0: &mut core::journal::Log) -> std::io::Result<()> { core::journal::Log::catch_up(a0) }
fn core_journal_Log_append(a0: &mut core::journal::Log, a1: Vec<core::journal::Record>) -> std::io::Result<()> { core::journal::Log::append(a0, a1) }
implements!(core::journal::Log: Send + Sync);
const _: u32 = core::journal::FORMAT;
literal!(core::journal::Header { format: u32, skill: String, skill_id: String, project: core::journal::Name, session: Option<String>, began: i64 });
implements!(core::journal::Header: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
implements!(core::journal::Inode: Clone + Copy + Eq + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::hash::Hash);
variants!(core::journal::Kind: File, Folder, Link(core::journal::Name), Fifo, Other);
implements!(core::journal::Kind: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
const _: () = { fn f<'a>() { let _: fn(std::path::PathBuf) -> _ = core::journal::Name; } };
literal!(core::journal::Name { 0: std::path::PathBuf });
implements!(core::journal::Name: Clone + From<&'a std::path::Path> + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
variants!(core::journal::Record: Was { path: core::journal::Name, state: core::journal::State, at: i64 }, Again { path: core::journal::Name, at: i64 }, Left { path: core::journal::Name, state: core::journal::State }, Saved { inode: core::journal::Inode, bytes: u64 }, Spared { inode: core::journal::Inode, copy: String }, Lost { inode: core::journal::Inode, why: String }, Contested { inode: core::journal::Inode }, Lingered { inode: core::journal::Inode }, Ended, Undoing { path: core::journal::Name, at: i64 }, Undone { path: core::journal::Name }, Restored { path: core::journal::Name, state: core::journal::Stamp, was: core::journal::Inode }, Owed { path: core::journal::Name, mode: Option<u32> });
implements!(core::journal::Record: Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::journal::Stamp { kind: core::journal::Kind, inode: core::journal::Inode, mode: u32, owner: (u32, u32), size: u64, links: u64, modified: (i64, i64), changed: i64 });
fn core_journal_Stamp_is_shared(a0: &core::journal::Stamp) -> bool { core::journal::Stamp::is_shared(a0) }
fn core_journal_Stamp_copy(a0: &core::journal::Stamp) -> String { core::journal::Stamp::copy(a0) }
fn core_journal_Stamp_looks_like(a0: &core::journal::Stamp, a1: &core::journal::Stamp) -> bool { core::journal::Stamp::looks_like(a0, a1) }
fn core_journal_Stamp_is_still(a0: &core::journal::Stamp, a1: &core::journal::Stamp) -> bool { core::journal::Stamp::is_still(a0, a1) }
implements!(core::journal::Stamp: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
const _: () = { fn f(v: core::journal::State) -> Option<core::journal::Stamp> { v } };
fn core_journal_now() -> i64 { core::journal::now() }
const _: () = { fn f(v: core::journal::HasWriter) -> fn(&std::fs::File) -> Option<bool> { v } };
variants!(core::journal::Moment: InCommand, AfterCommand, AfterJail, Last);
implements!(core::journal::Moment: Clone + Copy + PartialEq + Send + Sync);
implements!(core::journal::StillOpen: Send + Sync);
fields!(core::journal::Entry { before: core::journal::State, since: i64, first: Option<core::journal::State>, is_claimed: bool });
fn core_journal_Entry_left<'s>(a0: &'s core::journal::Entry) -> Option<&'s core::journal::Stamp> { core::journal::Entry::left(a0) }
fn core_journal_Entry_is_settled(a0: &core::journal::Entry) -> bool { core::journal::Entry::is_settled(a0) }
fn core_journal_Entry_is_as_left(a0: &core::journal::Entry, a1: &core::journal::State) -> bool { core::journal::Entry::is_as_left(a0, a1) }
implements!(core::journal::Entry: Send + Sync + std::fmt::Debug);
fields!(core::journal::Story { entries: std::collections::HashMap<std::path::PathBuf, core::journal::Entry>, saved: std::collections::HashMap<String, u64>, saved_bytes: u64, lost: std::collections::HashMap<String, String>, contested: std::collections::HashSet<core::journal::Inode>, lingered: std::collections::HashSet<core::journal::Inode>, owed: std::collections::BTreeMap<std::path::PathBuf, u32>, has_ended: bool, undo_has_begun: bool });
fn core_journal_Story_recognise(a0: &core::journal::Story, a1: core::journal::Stamp) -> core::journal::Stamp { core::journal::Story::recognise(a0, a1) }
fn core_journal_Story_is_in_place(a0: &core::journal::Story, a1: &core::journal::Stamp) -> bool { core::journal::Story::is_in_place(a0, a1) }
fn core_journal_Story_is_same(a0: &core::journal::Story, a1: &core::journal::State, a2: &core::journal::State) -> bool { core::journal::Story::is_same(a0, a1, a2) }
fn core_journal_Story_has_changed(a0: &core::journal::Story, a1: &core::journal::Entry) -> bool { core::journal::Story::has_changed(a0, a1) }
fn core_journal_Story_has_changes(a0: &core::journal::Story) -> bool { core::journal::Story::has_changes(a0) }
implements!(core::journal::Story: Default + Send + Sync + std::fmt::Debug);
fn core_journal_Tree_host() -> std::io::Result<core::journal::Tree> { core::journal::Tree::host() }
fn core_journal_Tree_into_root(a0: core::journal::Tree) -> std::os::fd::OwnedFd { core::journal::Tree::into_root(a0) }
fn core_journal_Tree_look(a0: &core::journal::Tree, a1: &std::path::Path) -> std::io::Result<core::journal::State> { core::journal::Tree::look(a0, a1) }
fn core_journal_Tree_read(a0: &core::journal::Tree, a1: &std::path::Path) -> std::io::Result<std::fs::File> { core::journal::Tree::read(a0, a1) }
fn core_journal_Tree_list(a0: &core::journal::Tree, a1: &std::path::Path) -> std::io::Result<Vec<std::ffi::OsString>> { core::journal::Tree::list(a0, a1) }
fn core_journal_Tree_parent<'a>(a0: &core::journal::Tree, a1: &'a std::path::Path) -> std::io::Result<(std::os::fd::OwnedFd, &'a std::ffi::OsStr)> { core::journal::Tree::parent(a0, a1) }
fn core_journal_Tree_set_mode(a0: &core::journal::Tree, a1: &std::path::Path, a2: u32) -> std::io::Result<()> { core::journal::Tree::set_mode(a0, a1, a2) }
implements!(core::journal::Tree: From<std::os::fd::OwnedFd> + Send + Sync);
variants!(core::journal::Step: Touch(&'a std::path::Path), Write(&'a std::path::Path), Remove(&'a std::path::Path), Link { from: &'a std::path::Path, to: &'a std::path::Path }, Move { from: &'a std::path::Path, to: &'a std::path::Path, exchange: bool });
implements!(core::journal::Step<'a>: Clone + Copy + Send + Sync);
literal!(core::journal::Handles { root: std::os::fd::OwnedFd, log: std::os::fd::OwnedFd, copies: std::os::fd::OwnedFd });
implements!(core::journal::Handles: Send + Sync);
fn core_journal_Missed_add(a0: &mut core::journal::Missed, a1: &std::path::Path, a2: impl ToString) { core::journal::Missed::add(a0, a1, a2) }
fn core_journal_Missed_note(a0: &core::journal::Missed) -> Option<String> { core::journal::Missed::note(a0) }
implements!(core::journal::Missed: Clone + Default + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fields!(core::journal::Journal { missed: core::journal::Missed });
fn core_journal_Journal_adopt(a0: &mut core::journal::Journal, a1: &std::path::Path, a2: core::journal::State, a3: impl std::os::fd::AsFd) { core::journal::Journal::adopt(a0, a1, a2, a3) }
fn core_journal_Journal_settle(a0: &mut core::journal::Journal, a1: core::journal::Moment) { core::journal::Journal::settle(a0, a1) }
fn core_journal_Journal_settle_announced(a0: &mut core::journal::Journal, a1: &[std::path::PathBuf]) { core::journal::Journal::settle_announced(a0, a1) }
fn core_journal_Journal_put_down(a0: &mut core::journal::Journal) -> Vec<core::journal::StillOpen> { core::journal::Journal::put_down(a0) }
fn core_journal_Journal_take_on(a0: &mut core::journal::Journal, a1: Vec<core::journal::StillOpen>) { core::journal::Journal::take_on(a0, a1) }
fn core_journal_Journal_new(a0: core::journal::Handles, a1: u64) -> core::journal::Journal { core::journal::Journal::new(a0, a1) }
fn core_journal_Journal_asking(a0: core::journal::Journal, a1: core::journal::HasWriter) -> core::journal::Journal { core::journal::Journal::asking(a0, a1) }
fn core_journal_Journal_only_for(a0: core::journal::Journal, a1: &[std::path::PathBuf]) -> core::journal::Journal { core::journal::Journal::only_for(a0, a1) }
fn core_journal_Journal_story<'s>(a0: &'s mut core::journal::Journal) -> &'s core::journal::Story { core::journal::Journal::story(a0) }
fn core_journal_Journal_bytes(a0: &core::journal::Journal) -> u64 { core::journal::Journal::bytes(a0) }
fn core_journal_Journal_is_settled(a0: &core::journal::Journal) -> bool { core::journal::Journal::is_settled(a0) }
fn core_journal_Journal_around<T>(a0: &mut core::journal::Journal, a1: core::journal::Step<'_>, a2: impl FnOnce() -> T) -> T { core::journal::Journal::around(a0, a1, a2) }
implements!(core::journal::Journal: Send + Sync);
use core::machine as _;
const _: () = { fn f(v: core::machine::Env) -> std::collections::BTreeMap<String, String> { v } };
const _: [&str; 9] = core::machine::BINARIES;
variants!(core::machine::MachineError: NotAbsolute(&'static str), Unresolved(&'static str, std::io::Error));
implements!(core::machine::MachineError: Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
literal!(core::machine::Machine { home: core::path::CanonicalPath, state: core::path::CanonicalPath, claude: core::path::CanonicalPath, install: std::path::PathBuf, env: core::machine::Env });
fn core_machine_Machine_new(a0: core::machine::Env, a1: std::path::PathBuf) -> Result<core::machine::Machine, core::machine::MachineError> { core::machine::Machine::new(a0, a1) }
fn core_machine_Machine_current() -> Result<core::machine::Machine, core::machine::MachineError> { core::machine::Machine::current() }
fn core_machine_Machine_state_is_moved(a0: &core::machine::Machine) -> bool { core::machine::Machine::state_is_moved(a0) }
fn core_machine_Machine_plugin<'s>(a0: &'s core::machine::Machine) -> Option<&'s std::path::Path> { core::machine::Machine::plugin(a0) }
fn core_machine_Machine_standalone(a0: &core::machine::Machine) -> std::path::PathBuf { core::machine::Machine::standalone(a0) }
fn core_machine_Machine_var<'s>(a0: &'s core::machine::Machine, a1: &str) -> Option<&'s str> { core::machine::Machine::var(a0, a1) }
fn core_machine_Machine_path_list(a0: &core::machine::Machine, a1: &str) -> Vec<std::path::PathBuf> { core::machine::Machine::path_list(a0, a1) }
fn core_machine_Machine_expand(a0: &core::machine::Machine, a1: &str) -> std::path::PathBuf { core::machine::Machine::expand(a0, a1) }
fn core_machine_Machine_show(a0: &core::machine::Machine, a1: &std::path::Path) -> String { core::machine::Machine::show(a0, a1) }
implements!(core::machine::Machine: Clone + Send + Sync + std::fmt::Debug);
use core::manifest as _;
literal!(core::manifest::Grant { kind: core::manifest::GrantKind, value: String });
fn core_manifest_Grant_in_words(a0: &core::manifest::Grant) -> String { core::manifest::Grant::in_words(a0) }
fn core_manifest_Grant_is_secret(a0: &core::manifest::Grant) -> bool { core::manifest::Grant::is_secret(a0) }
implements!(core::manifest::Grant: Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
variants!(core::manifest::GrantKind: Read, Write, Net, Listen, Exec, Env, Secret, Tool, Use);
fn core_manifest_GrantKind_key(a0: core::manifest::GrantKind) -> &'static str { core::manifest::GrantKind::key(a0) }
fn core_manifest_GrantKind_check(a0: core::manifest::GrantKind, a1: &str) -> Result<(), core::manifest::ManifestError> { core::manifest::GrantKind::check(a0, a1) }
implements!(core::manifest::GrantKind: Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::str::FromStr<Err = String>);
fn core_manifest_port_range(a0: &str) -> Option<std::ops::RangeInclusive<u16>> { core::manifest::port_range(a0) }
fn core_manifest_Frontmatter_of<'a>(a0: &'a str) -> core::manifest::Frontmatter<'a> { core::manifest::Frontmatter::of(a0) }
fn core_manifest_Frontmatter_text<'s, 'a>(a0: &'s core::manifest::Frontmatter<'a>, a1: &str) -> Option<&'s str> { core::manifest::Frontmatter::text(a0, a1) }
fn core_manifest_Frontmatter_names<'a>(a0: &core::manifest::Frontmatter<'a>, a1: &str) -> Vec<String> { core::manifest::Frontmatter::names(a0, a1) }
fn core_manifest_Frontmatter_may_have<'a>(a0: &core::manifest::Frontmatter<'a>, a1: &str) -> bool { core::manifest::Frontmatter::may_have(a0, a1) }
fn core_manifest_Frontmatter_manifest<'a>(a0: &core::manifest::Frontmatter<'a>) -> Result<Option<core::manifest::Manifest>, core::manifest::ManifestError> { core::manifest::Frontmatter::manifest(a0) }
implements!(core::manifest::Frontmatter<'a>: Default + Send + Sync + std::fmt::Debug);
variants!(core::manifest::Limit: Duration, Memory, Cpu, Processes, FileSize, Written, Reads, Writes);
fn core_manifest_Limit_all() -> [core::manifest::Limit; 8] { core::manifest::Limit::all() }
fn core_manifest_Limit_keys() -> [&'static str; 8] { core::manifest::Limit::keys() }
fn core_manifest_Limit_key(a0: core::manifest::Limit) -> &'static str { core::manifest::Limit::key(a0) }
fn core_manifest_Limit_parse(a0: core::manifest::Limit, a1: &str) -> Option<u64> { core::manifest::Limit::parse(a0, a1) }
fn core_manifest_Limit_show(a0: core::manifest::Limit, a1: u64) -> String { core::manifest::Limit::show(a0, a1) }
implements!(core::manifest::Limit: Clone + Copy + Eq + PartialEq + Send + Sync + std::fmt::Debug);
fn core_manifest_Limits_get(a0: &core::manifest::Limits, a1: core::manifest::Limit) -> Option<u64> { core::manifest::Limits::get(a0, a1) }
fn core_manifest_Limits_is_empty(a0: &core::manifest::Limits) -> bool { core::manifest::Limits::is_empty(a0) }
fn core_manifest_Limits_shown(a0: core::manifest::Limits) -> impl Iterator<Item = (&'static str, String)> { core::manifest::Limits::shown(a0) }
implements!(core::manifest::Limits: Clone + Copy + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
const _: u64 = core::manifest::UNLIMITED;
fn core_manifest_parse_duration(a0: &str) -> Option<std::time::Duration> { core::manifest::parse_duration(a0) }
variants!(core::manifest::Anchor: Root, Home, Skill, Plugin, Workspace, Tmp, Data);
implements!(core::manifest::Anchor: Clone + Copy + Eq + PartialEq + Send + Sync + std::fmt::Debug);
literal!(core::manifest::RulePath { anchor: core::manifest::Anchor, literal: &'a str, glob: Option<&'a str> });
fn core_manifest_RulePath_parse<'a>(a0: &'a str) -> Result<core::manifest::RulePath<'a>, core::manifest::ManifestError> { core::manifest::RulePath::parse(a0) }
implements!(core::manifest::RulePath<'a>: Clone + Copy + Eq + PartialEq + Send + Sync + std::fmt::Debug);
literal!(core::manifest::SecretRule { name: String, hosts: Vec<core::manifest::Entry> });
implements!(core::manifest::SecretRule: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fn core_manifest_secret_in_words(a0: &str, a1: &[&str]) -> String { core::manifest::secret_in_words(a0, a1) }
fn core_manifest_split_secret(a0: &str) -> Result<(&str, core::net::HostRule), core::manifest::ManifestError> { core::manifest::split_secret(a0) }
const _: &str = core::manifest::SIDECAR;
const _: u64 = core::manifest::MAX_MANIFEST_BYTES;
literal!(core::manifest::ManifestError { file: std::path::PathBuf, line: u64, problem: String, mend: String });
fn core_manifest_ManifestError_in_file(a0: core::manifest::ManifestError, a1: &std::path::Path) -> core::manifest::ManifestError { core::manifest::ManifestError::in_file(a0, a1) }
implements!(core::manifest::ManifestError: Clone + Eq + PartialEq + Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
implements!(core::skill::SkillError: From<core::manifest::ManifestError>);
literal!(core::manifest::Entry { text: String, line: u64 });
implements!(core::manifest::Entry: Clone + Eq + From<&'a str> + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::manifest::Manifest { uses: Vec<core::manifest::Entry>, fs: core::manifest::Fs, net: core::manifest::Net, exec: core::manifest::Exec, env: core::manifest::EnvRules, tools: core::manifest::Allow, limits: core::manifest::Limits, declare: Vec<core::manifest::Declaration> });
fn core_manifest_Manifest_add(a0: &mut core::manifest::Manifest, a1: &core::manifest::Grant) { core::manifest::Manifest::add(a0, a1) }
fn core_manifest_Manifest_grants(a0: &core::manifest::Manifest) -> Vec<core::manifest::Grant> { core::manifest::Manifest::grants(a0) }
fn core_manifest_Manifest_lines(a0: &core::manifest::Manifest) -> Vec<String> { core::manifest::Manifest::lines(a0) }
fn core_manifest_Manifest_workspace_only() -> core::manifest::Manifest { core::manifest::Manifest::workspace_only() }
fn core_manifest_Manifest_read(a0: &std::path::Path) -> Result<core::manifest::Manifest, core::manifest::ManifestError> { core::manifest::Manifest::read(a0) }
fn core_manifest_Manifest_parse(a0: &str) -> Result<core::manifest::Manifest, core::manifest::ManifestError> { core::manifest::Manifest::parse(a0) }
fn core_manifest_Manifest_allows_shell(a0: &core::manifest::Manifest) -> bool { core::manifest::Manifest::allows_shell(a0) }
fn core_manifest_Manifest_declarations<'s>(a0: &'s core::manifest::Manifest) -> impl Iterator<Item = &'s core::manifest::Declaration> { core::manifest::Manifest::declarations(a0) }
fn core_manifest_Manifest_declares(a0: &core::manifest::Manifest, a1: core::classes::Class) -> bool { core::manifest::Manifest::declares(a0, a1) }
implements!(core::manifest::Manifest: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::manifest::Fs { read: Vec<core::manifest::Entry>, write: Vec<core::manifest::Entry>, deny: Vec<core::manifest::Entry> });
implements!(core::manifest::Fs: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::manifest::Allow { allow: Vec<core::manifest::Entry> });
implements!(core::manifest::Allow: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::manifest::Net { allow: Vec<core::manifest::Entry>, listen: Vec<core::manifest::Entry> });
implements!(core::manifest::Net: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::manifest::Exec { allow: Vec<core::manifest::Entry>, shell: bool, project: bool });
implements!(core::manifest::Exec: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::manifest::EnvRules { pass: Vec<core::manifest::Entry>, secret: Vec<core::manifest::SecretRule> });
implements!(core::manifest::EnvRules: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::manifest::Declaration { class: core::classes::Class, why: String });
implements!(core::manifest::Declaration: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
use core::mutex as _;
fn core_mutex_held<T>(a0: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> { core::mutex::held(a0) }
use core::net as _;
variants!(core::net::Host: Name(core::net::HostName), Ip(std::net::IpAddr));
fn core_net_Host_parse_with_port(a0: &str) -> Result<(core::net::Host, Option<u16>), core::net::HostError> { core::net::Host::parse_with_port(a0) }
fn core_net_Host_is_loopback(a0: &core::net::Host) -> bool { core::net::Host::is_loopback(a0) }
implements!(core::net::Host: Clone + Eq + From<std::net::IpAddr> + PartialEq + Send + Sync + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::str::FromStr<Err = core::net::HostError>);
variants!(core::net::HostError: Empty, TooLong, NotAscii, Character, Numeric, Ipv6, Port);
implements!(core::net::HostError: Clone + Copy + Eq + PartialEq + Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
implements!(core::net::RuleError: From<core::net::HostError>);
fn core_net_HostName_as_str<'s>(a0: &'s core::net::HostName) -> &'s str { core::net::HostName::as_str(a0) }
fn core_net_HostName_is_under(a0: &core::net::HostName, a1: &core::net::HostName) -> bool { core::net::HostName::is_under(a0, a1) }
implements!(core::net::HostName: Clone + Eq + PartialEq + Send + Sync + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::str::FromStr<Err = core::net::HostError>);
fn core_net_RequestPath_new(a0: &str) -> core::net::RequestPath { core::net::RequestPath::new(a0) }
fn core_net_RequestPath_as_str<'s>(a0: &'s core::net::RequestPath) -> &'s str { core::net::RequestPath::as_str(a0) }
implements!(core::net::RequestPath: Clone + Eq + PartialEq + Send + Sync + std::fmt::Debug + std::fmt::Display + std::hash::Hash);
fn core_net_NetPolicy_new(a0: Vec<core::net::HostRule>) -> core::net::NetPolicy { core::net::NetPolicy::new(a0) }
fn core_net_NetPolicy_rules<'s>(a0: &'s core::net::NetPolicy) -> &'s [core::net::HostRule] { core::net::NetPolicy::rules(a0) }
fn core_net_NetPolicy_check_host(a0: &core::net::NetPolicy, a1: &core::net::Host, a2: u16) -> Result<(), core::net::NetRefusal> { core::net::NetPolicy::check_host(a0, a1, a2) }
fn core_net_NetPolicy_narrows(a0: &core::net::NetPolicy, a1: &core::net::Host, a2: u16) -> bool { core::net::NetPolicy::narrows(a0, a1, a2) }
fn core_net_NetPolicy_check_request<'s>(a0: &'s core::net::NetPolicy, a1: &core::net::Host, a2: u16, a3: &str, a4: &core::net::RequestPath) -> Result<&'s core::net::HostRule, core::net::NetRefusal> { core::net::NetPolicy::check_request(a0, a1, a2, a3, a4) }
fn core_net_NetPolicy_check_claim(a0: &core::net::NetPolicy, a1: &core::net::Host, a2: u16, a3: core::net::Claim, a4: Option<&core::net::Host>) -> Result<(), core::net::NetRefusal> { core::net::NetPolicy::check_claim(a0, a1, a2, a3, a4) }
fn core_net_NetPolicy_allows_some_port(a0: &core::net::NetPolicy, a1: &core::net::Host) -> bool { core::net::NetPolicy::allows_some_port(a0, a1) }
fn core_net_NetPolicy_check_address(a0: &core::net::NetPolicy, a1: &core::net::Host, a2: std::net::SocketAddr, a3: &[std::net::IpAddr]) -> Result<(), core::net::NetRefusal> { core::net::NetPolicy::check_address(a0, a1, a2, a3) }
fn core_net_NetPolicy_loopback_ports(a0: &core::net::NetPolicy) -> Vec<(core::net::Host, u16)> { core::net::NetPolicy::loopback_ports(a0) }
implements!(core::net::NetPolicy: Clone + Default + Eq + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
variants!(core::net::Claim: HostHeader, ServerName);
implements!(core::net::Claim: Clone + Copy + Eq + PartialEq + Send + Sync + std::fmt::Debug);
fn core_net_NetRefusal_missing_rules<'s>(a0: &'s core::net::NetRefusal) -> &'s [core::net::HostRule] { core::net::NetRefusal::missing_rules(a0) }
fn core_net_NetRefusal_was_of_destination(a0: &str) -> bool { core::net::NetRefusal::was_of_destination(a0) }
fn core_net_NetRefusal_denial(a0: &core::net::NetRefusal, a1: &core::net::Host, a2: u16) -> core::denial::Denial { core::net::NetRefusal::denial(a0, a1, a2) }
implements!(core::net::NetRefusal: Clone + Eq + PartialEq + Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
const _: &str = core::net::WEBSOCKET;
fn core_net_HostRule_is_any_host(a0: &core::net::HostRule) -> bool { core::net::HostRule::is_any_host(a0) }
fn core_net_HostRule_is_narrowed(a0: &core::net::HostRule) -> bool { core::net::HostRule::is_narrowed(a0) }
fn core_net_HostRule_has_path(a0: &core::net::HostRule) -> bool { core::net::HostRule::has_path(a0) }
fn core_net_HostRule_overlaps(a0: &core::net::HostRule, a1: &core::net::HostRule) -> bool { core::net::HostRule::overlaps(a0, a1) }
fn core_net_HostRule_in_words(a0: &core::net::HostRule) -> String { core::net::HostRule::in_words(a0) }
fn core_net_HostRule_is_shared_host(a0: &core::net::HostRule) -> bool { core::net::HostRule::is_shared_host(a0) }
fn core_net_HostRule_shared_host_reason(a0: &core::net::HostRule) -> Option<&'static str> { core::net::HostRule::shared_host_reason(a0) }
implements!(core::net::HostRule: Clone + Eq + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::str::FromStr<Err = core::net::RuleError>);
variants!(core::net::RuleError: Url { mend: String }, Method, Path, TooLong, Range, Wildcard, Host(core::net::HostError));
implements!(core::net::RuleError: Clone + Eq + From<core::net::HostError> + PartialEq + Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
literal!(core::net::Secret { name: String, hosts: Vec<core::net::HostRule>, aliases: Vec<String> });
fn core_net_Secret_is_for(a0: &core::net::Secret, a1: &core::net::Host, a2: u16) -> bool { core::net::Secret::is_for(a0, a1, a2) }
fn core_net_Secret_is_for_loopback_in(a0: &core::net::Secret, a1: &std::ops::RangeInclusive<u16>) -> bool { core::net::Secret::is_for_loopback_in(a0, a1) }
implements!(core::net::Secret: Clone + Eq + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
use core::path as _;
fn core_path_CanonicalPath_resolve(a0: &std::path::Path) -> std::io::Result<core::path::CanonicalPath> { core::path::CanonicalPath::resolve(a0) }
fn core_path_CanonicalPath_trace(a0: &std::path::Path) -> std::io::Result<(core::path::CanonicalPath, Vec<core::path::Link>)> { core::path::CanonicalPath::trace(a0) }
fn core_path_CanonicalPath_walk(a0: &std::path::Path, a1: impl FnMut(core::path::Step<'_>) -> std::io::Result<Option<std::path::PathBuf>>) -> std::io::Result<core::path::CanonicalPath> { core::path::CanonicalPath::walk(a0, a1) }
fn core_path_CanonicalPath_assume(a0: impl AsRef<std::path::Path>) -> core::path::CanonicalPath { core::path::CanonicalPath::assume(a0) }
fn core_path_CanonicalPath_below<'s>(a0: &'s core::path::CanonicalPath, a1: &core::path::CanonicalPath) -> Option<&'s std::path::Path> { core::path::CanonicalPath::below(a0, a1) }
fn core_path_CanonicalPath_starts_with(a0: &core::path::CanonicalPath, a1: impl AsRef<std::path::Path>) -> bool { core::path::CanonicalPath::starts_with(a0, a1) }
fn core_path_CanonicalPath_is_within(a0: &core::path::CanonicalPath, a1: &core::path::CanonicalPath) -> bool { core::path::CanonicalPath::is_within(a0, a1) }
fn core_path_CanonicalPath_is_within_any(a0: &core::path::CanonicalPath, a1: &[core::path::CanonicalPath]) -> bool { core::path::CanonicalPath::is_within_any(a0, a1) }
implements!(core::path::CanonicalPath: AsRef<std::path::Path> + Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::hash::Hash + std::ops::Deref<Target = std::path::Path>);
literal!(core::path::Link { at: std::path::PathBuf, target: std::path::PathBuf });
implements!(core::path::Link: Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::path::Step { path: &'a std::path::Path, last: bool, before_parent: bool });
implements!(core::path::Step<'a>: Send + Sync);
fn core_path_Spelling_new<'a>(a0: &'a std::path::Path) -> core::path::Spelling<'a> { core::path::Spelling::new(a0) }
fn core_path_Spelling_count<'a>(a0: &core::path::Spelling<'a>) -> usize { core::path::Spelling::count(a0) }
fn core_path_Spelling_name<'s, 'a>(a0: &'s core::path::Spelling<'a>, a1: usize) -> &'s str { core::path::Spelling::name(a0, a1) }
fn core_path_Spelling_before<'a>(a0: &core::path::Spelling<'a>, a1: usize) -> std::path::PathBuf { core::path::Spelling::before(a0, a1) }
fn core_path_Spelling_is<'a>(a0: &core::path::Spelling<'a>, a1: usize, a2: &str) -> bool { core::path::Spelling::is(a0, a1, a2) }
fn core_path_Spelling_has_at<'a>(a0: &core::path::Spelling<'a>, a1: usize, a2: &str) -> bool { core::path::Spelling::has_at(a0, a1, a2) }
implements!(core::path::Spelling<'a>: Send + Sync);
fn core_path_name_matches(a0: &str, a1: &str) -> bool { core::path::name_matches(a0, a1) }
fn core_path_PathPattern_literal(a0: core::path::CanonicalPath) -> core::path::PathPattern { core::path::PathPattern::literal(a0) }
fn core_path_PathPattern_new(a0: core::path::CanonicalPath, a1: Option<&str>) -> Result<core::path::PathPattern, String> { core::path::PathPattern::new(a0, a1) }
fn core_path_PathPattern_base<'s>(a0: &'s core::path::PathPattern) -> &'s core::path::CanonicalPath { core::path::PathPattern::base(a0) }
fn core_path_PathPattern_glob<'s>(a0: &'s core::path::PathPattern) -> Option<&'s str> { core::path::PathPattern::glob(a0) }
fn core_path_PathPattern_is_glob(a0: &core::path::PathPattern) -> bool { core::path::PathPattern::is_glob(a0) }
fn core_path_PathPattern_covers(a0: &core::path::PathPattern, a1: &core::path::CanonicalPath) -> bool { core::path::PathPattern::covers(a0, a1) }
fn core_path_PathPattern_example(a0: &core::path::PathPattern) -> core::path::CanonicalPath { core::path::PathPattern::example(a0) }
implements!(core::path::PathPattern: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
fn core_path_check_glob(a0: &str) -> Result<globset::Glob, String> { core::path::check_glob(a0) }
fn core_path_split_glob(a0: &str) -> (&str, Option<&str>) { core::path::split_glob(a0) }
use core::policy as _;
use core::policy::system as _;
const _: &str = core::policy::system::TMP;
const _: &str = core::policy::system::SHM;
const _: &str = core::policy::system::DATA;
const _: &str = core::policy::system::PRIVATE_STORE;
const _: &str = core::policy::system::PROVIDED;
const _: &str = core::policy::system::GIT_CONFIG;
const _: &str = core::policy::system::GIT_IGNORE;
const _: u16 = core::policy::system::PROXY_PORT;
const _: [&str; 10] = core::policy::system::PROGRAM_FOLDERS;
const _: [&str; 5] = core::policy::system::DATA_FOLDERS;
const _: &[(&str, &[&str])] = core::policy::system::PARTLY_READABLE;
variants!(core::policy::system::Service: Certificates, NetworkSettings, FileEvents, Fonts, Browser);
fn core_policy_system_Service_is_reach(a0: core::policy::system::Service) -> bool { core::policy::system::Service::is_reach(a0) }
implements!(core::policy::system::Service: Clone + Copy + Eq + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fn core_policy_is_harmless(a0: &str) -> bool { core::policy::is_harmless(a0) }
fn core_policy_is_reserved(a0: &str) -> bool { core::policy::is_reserved(a0) }
variants!(core::policy::Access: Read, Write);
implements!(core::policy::Access: Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash);
const _: &str = core::policy::CLIENT_FILES;
fn core_policy_Files_decide<'s>(a0: &'s core::policy::Files, a1: core::policy::Access, a2: &core::path::CanonicalPath) -> Result<&'s core::policy::Rule, core::policy::Refusal> { core::policy::Files::decide(a0, a1, a2) }
fn core_policy_Files_decide_write<'s>(a0: &'s core::policy::Files, a1: &core::path::CanonicalPath, a2: core::policy::Kind) -> Result<&'s core::policy::Rule, core::policy::Refusal> { core::policy::Files::decide_write(a0, a1, a2) }
fn core_policy_Files_classes(a0: &core::policy::Files, a1: core::policy::Access, a2: &core::path::CanonicalPath) -> Vec<(core::classes::Class, bool)> { core::policy::Files::classes(a0, a1, a2) }
fn core_policy_Files_is_private(a0: &core::policy::Files, a1: &core::path::CanonicalPath) -> bool { core::policy::Files::is_private(a0, a1) }
fn core_policy_Files_would_grant_write(a0: &core::policy::Files, a1: &core::path::CanonicalPath) -> bool { core::policy::Files::would_grant_write(a0, a1) }
fn core_policy_Files_in_workspace(a0: &core::policy::Files, a1: &core::path::CanonicalPath) -> bool { core::policy::Files::in_workspace(a0, a1) }
fn core_policy_Files_hides_below(a0: &core::policy::Files, a1: &core::path::CanonicalPath) -> bool { core::policy::Files::hides_below(a0, a1) }
fn core_policy_Files_protected_places<'s>(a0: &'s core::policy::Files) -> impl Iterator<Item = &'s core::path::CanonicalPath> { core::policy::Files::protected_places(a0) }
fn core_policy_Files_rules<'s>(a0: &'s core::policy::Files) -> &'s [core::policy::Rule] { core::policy::Files::rules(a0) }
fn core_policy_Files_denied<'s>(a0: &'s core::policy::Files) -> &'s [core::policy::Rule] { core::policy::Files::denied(a0) }
fn core_policy_Files_project<'s>(a0: &'s core::policy::Files) -> &'s core::path::CanonicalPath { core::policy::Files::project(a0) }
fn core_policy_Files_home<'s>(a0: &'s core::policy::Files) -> &'s core::path::CanonicalPath { core::policy::Files::home(a0) }
fn core_policy_Files_git_directory<'s>(a0: &'s core::policy::Files) -> &'s core::path::CanonicalPath { core::policy::Files::git_directory(a0) }
fn core_policy_Files_host_in_tmp<'s>(a0: &'s core::policy::Files) -> &'s [core::path::CanonicalPath] { core::policy::Files::host_in_tmp(a0) }
fn core_policy_Files_guarded<'s>(a0: &'s core::policy::Files, a1: core::policy::Access) -> impl Iterator<Item = &'s core::path::CanonicalPath> { core::policy::Files::guarded(a0, a1) }
fn core_policy_Files_places_of<'s>(a0: &'s core::policy::Files, a1: core::classes::Class) -> impl Iterator<Item = &'s core::path::CanonicalPath> { core::policy::Files::places_of(a0, a1) }
fn core_policy_Files_workspace<'s>(a0: &'s core::policy::Files) -> &'s [core::path::CanonicalPath] { core::policy::Files::workspace(a0) }
fn core_policy_Files_skill<'s>(a0: &'s core::policy::Files) -> &'s core::path::CanonicalPath { core::policy::Files::skill(a0) }
fn core_policy_Files_respelled(a0: &core::policy::Files, a1: core::path::CanonicalPath) -> core::path::CanonicalPath { core::policy::Files::respelled(a0, a1) }
fn core_policy_Files_relocate(a0: &mut core::policy::Files, a1: &core::policy::Places) { core::policy::Files::relocate(a0, a1) }
implements!(core::policy::Files: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
variants!(core::policy::Kind: File, Folder, Special);
implements!(core::policy::Kind: Clone + Copy + Eq + PartialEq + Send + Sync + std::fmt::Debug);
variants!(core::policy::Refusal: NotGranted, Denied(String), Sensitive { class: core::classes::Class, by_name: bool }, SkillJail, RunsOutside(&'static str), Unhashed, Git(core::git::layout::Role), Content(String));
fn core_policy_Refusal_class(a0: &core::policy::Refusal) -> Option<core::classes::Class> { core::policy::Refusal::class(a0) }
implements!(core::policy::Refusal: Clone + Eq + PartialEq + Send + Sync + std::fmt::Debug + std::fmt::Display);
implements!(core::denial::Why: From<&'a core::policy::Refusal>);
literal!(core::policy::Rule { path: core::path::PathPattern, access: core::policy::Access, source: String, opens: Vec<core::classes::Class>, private: bool, system: bool });
implements!(core::policy::Rule: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::policy::Places { tmp: core::path::CanonicalPath, shm: core::path::CanonicalPath, data: core::path::CanonicalPath, provided: core::path::CanonicalPath });
fn core_policy_Places_pairs<'s>(a0: &'s core::policy::Places) -> [(&'static str, &'s core::path::CanonicalPath); 4] { core::policy::Places::pairs(a0) }
fn core_policy_Places_behind(a0: &core::policy::Places, a1: &std::path::Path) -> Option<core::path::CanonicalPath> { core::policy::Places::behind(a0, a1) }
fn core_policy_Places_respell(a0: &core::policy::Places, a1: &str) -> String { core::policy::Places::respell(a0, a1) }
implements!(core::policy::Places: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::policy::Risk { reach: Vec<core::manifest::Grant>, classes: Vec<(core::classes::Class, core::policy::Access)>, over_broad: Vec<String>, notes: Vec<String> });
fn core_policy_Risk_needs_typed_approval(a0: &core::policy::Risk) -> bool { core::policy::Risk::needs_typed_approval(a0) }
implements!(core::policy::Risk: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::policy::Scope { machine: &'a core::machine::Machine, workspace: &'a core::workspace::Workspace, skill: &'a core::skill::Skill, client_files: &'a [(core::policy::Access, std::path::PathBuf)], editable: bool });
fn core_policy_Scope_new<'a>(a0: &'a core::machine::Machine, a1: &'a core::workspace::Workspace, a2: &'a core::skill::Skill) -> core::policy::Scope<'a> { core::policy::Scope::new(a0, a1, a2) }
implements!(core::policy::Scope<'a>: Clone + Copy + Send + Sync);
fields!(core::policy::Policy { files: core::policy::Files, programs: core::programs::Programs, net: core::net::NetPolicy, unneeded: Vec<String>, listen: Vec<std::ops::RangeInclusive<u16>>, installs: Vec<String>, services: Vec<core::policy::system::Service>, env: Vec<String>, secrets: Vec<core::net::Secret>, tools: Vec<String>, limits: core::manifest::Limits, links: Vec<core::path::Link>, risk: core::policy::Risk });
fn core_policy_Policy_environment(a0: &core::policy::Policy, a1: &core::skill::Skill, a2: &core::machine::Env) -> core::machine::Env { core::policy::Policy::environment(a0, a1, a2) }
fn core_policy_Policy_for_file_tools(a0: core::policy::Policy, a1: core::policy::Scope<'_>, a2: &core::path::CanonicalPath, a3: &[core::path::CanonicalPath], a4: core::policy::Access) -> core::policy::Policy { core::policy::Policy::for_file_tools(a0, a1, a2, a3, a4) }
fn core_policy_Policy_resolve(a0: &core::manifest::Manifest, a1: core::policy::Scope<'_>) -> Result<core::policy::Policy, core::manifest::ManifestError> { core::policy::Policy::resolve(a0, a1) }
fn core_policy_Policy_allows_tool(a0: &core::policy::Policy, a1: &str) -> bool { core::policy::Policy::allows_tool(a0, a1) }
implements!(core::policy::Policy: Clone + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
use core::presets as _;
fields!(core::presets::Preset { about: String, installed_programs: bool, installs: Vec<String>, set: std::collections::BTreeMap<String, String>, aliases: std::collections::BTreeMap<String, String>, path: Vec<String>, unneeded: Vec<String>, services: Vec<core::policy::system::Service>, permissions: core::manifest::Manifest });
fn core_presets_Preset_is_sensitive(a0: &core::presets::Preset) -> bool { core::presets::Preset::is_sensitive(a0) }
implements!(core::presets::Preset: Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
fn core_presets_names() -> Vec<&'static str> { core::presets::names() }
fn core_presets_find(a0: &str) -> Option<&'static core::presets::Preset> { core::presets::find(a0) }
fn core_presets_covering(a0: &core::manifest::Grant) -> Option<&'static str> { core::presets::covering(a0) }
use core::programs as _;
literal!(core::programs::Programs { runnable: Vec<core::path::CanonicalPath>, loadable: Vec<core::path::CanonicalPath>, barred: Vec<core::path::CanonicalPath>, path: Vec<std::path::PathBuf>, developer: Option<core::path::CanonicalPath>, shell: bool, project: bool });
fn core_programs_Programs_may_run(a0: &core::programs::Programs, a1: &core::path::CanonicalPath) -> bool { core::programs::Programs::may_run(a0, a1) }
fn core_programs_Programs_find(a0: &core::programs::Programs, a1: &str) -> Option<std::path::PathBuf> { core::programs::Programs::find(a0, a1) }
implements!(core::programs::Programs: Clone + Default + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fn core_programs_is_program(a0: &std::path::Path) -> bool { core::programs::is_program(a0) }
fn core_programs_is_privileged(a0: &std::path::Path) -> bool { core::programs::is_privileged(a0) }
use core::settings as _;
fields!(core::settings::Settings { file: std::path::PathBuf });
fn core_settings_Settings_read(a0: std::path::PathBuf) -> core::settings::Settings { core::settings::Settings::read(a0) }
fn core_settings_Settings_of_user(a0: &core::machine::Machine) -> core::settings::Settings { core::settings::Settings::of_user(a0) }
fn core_settings_Settings_all(a0: &core::machine::Machine, a1: &std::path::Path) -> [core::settings::Settings; 3] { core::settings::Settings::all(a0, a1) }
fn core_settings_Settings_turns_off_skilljail(a0: &core::settings::Settings) -> Option<String> { core::settings::Settings::turns_off_skilljail(a0) }
fn core_settings_Settings_moves_state(a0: &core::settings::Settings) -> bool { core::settings::Settings::moves_state(a0) }
fn core_settings_Settings_project_moving_state(a0: &core::machine::Machine, a1: &std::path::Path) -> Option<String> { core::settings::Settings::project_moving_state(a0, a1) }
fn core_settings_Settings_enables_plugin(a0: &core::settings::Settings) -> bool { core::settings::Settings::enables_plugin(a0) }
fn core_settings_Settings_has_installed_hooks(a0: &core::settings::Settings) -> bool { core::settings::Settings::has_installed_hooks(a0) }
fn core_settings_Settings_sandbox_enabled(a0: &core::settings::Settings) -> Option<bool> { core::settings::Settings::sandbox_enabled(a0) }
fn core_settings_Settings_additional_directories(a0: &core::settings::Settings, a1: &core::machine::Machine) -> Vec<std::path::PathBuf> { core::settings::Settings::additional_directories(a0, a1) }
fn core_settings_Settings_bash_hooks<'s>(a0: &'s core::settings::Settings) -> Vec<&'s str> { core::settings::Settings::bash_hooks(a0) }
implements!(core::settings::Settings: Send + Sync);
fn core_settings_is_launcher(a0: &str) -> bool { core::settings::is_launcher(a0) }
fn core_settings_holds_launcher(a0: &serde_json::Value) -> bool { core::settings::holds_launcher(a0) }
use core::shell as _;
fn core_shell_simple_command(a0: &str) -> Option<Vec<String>> { core::shell::simple_command(a0) }
fn core_shell_path_like_words(a0: &str, a1: &core::machine::Machine) -> Vec<std::path::PathBuf> { core::shell::path_like_words(a0, a1) }
use core::skill as _;
fn core_skill_Digest_of(a0: &core::skill::Skill) -> Result<core::skill::Digest, core::skill::SkillError> { core::skill::Digest::of(a0) }
fn core_skill_Digest_tree(a0: &core::skill::Digest) -> String { core::skill::Digest::tree(a0) }
fn core_skill_Digest_changes_since(a0: &core::skill::Digest, a1: &core::skill::Digest) -> Vec<String> { core::skill::Digest::changes_since(a0, a1) }
implements!(core::skill::Digest: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
const _: [&str; 3] = core::skill::UNHASHED;
fn core_skill_sha256(a0: &[u8]) -> String { core::skill::sha256(a0) }
fn core_skill_Catalog_new<'a>(a0: &'a core::machine::Machine, a1: &std::path::Path) -> core::skill::Catalog<'a> { core::skill::Catalog::new(a0, a1) }
fn core_skill_Catalog_with_plugin_folders<'a>(a0: core::skill::Catalog<'a>, a1: &[std::path::PathBuf]) -> core::skill::Catalog<'a> { core::skill::Catalog::with_plugin_folders(a0, a1) }
fn core_skill_Catalog_with_folders<'a>(a0: core::skill::Catalog<'a>, a1: &[std::path::PathBuf]) -> core::skill::Catalog<'a> { core::skill::Catalog::with_folders(a0, a1) }
fn core_skill_Catalog_plugins<'s, 'a>(a0: &'s core::skill::Catalog<'a>) -> &'s [core::skill::Plugin] { core::skill::Catalog::plugins(a0) }
fn core_skill_Catalog_warnings<'a>(a0: &core::skill::Catalog<'a>) -> Vec<String> { core::skill::Catalog::warnings(a0) }
fn core_skill_Catalog_name_or_path<'a>(a0: &core::skill::Catalog<'a>, a1: &str, a2: &std::path::Path) -> Result<core::skill::Skill, core::skill::SkillError> { core::skill::Catalog::name_or_path(a0, a1, a2) }
fn core_skill_Catalog_at<'a>(a0: &core::skill::Catalog<'a>, a1: &std::path::Path) -> Result<core::skill::Skill, core::skill::SkillError> { core::skill::Catalog::at(a0, a1) }
fn core_skill_Catalog_named<'a>(a0: &core::skill::Catalog<'a>, a1: &str) -> Result<core::skill::Skill, core::skill::SkillError> { core::skill::Catalog::named(a0, a1) }
fn core_skill_Catalog_all<'a>(a0: &core::skill::Catalog<'a>) -> Vec<core::skill::Skill> { core::skill::Catalog::all(a0) }
fn core_skill_Catalog_agent<'a>(a0: &core::skill::Catalog<'a>, a1: &str) -> Option<String> { core::skill::Catalog::agent(a0, a1) }
implements!(core::skill::Catalog<'a>: Send);
fn core_skill_mentions(a0: &str) -> impl Iterator<Item = &str> { core::skill::mentions(a0) }
fields!(core::skill::Plugin { name: String, origin: Option<String>, root: core::path::CanonicalPath });
fn core_skill_Plugin_in_folder(a0: &std::path::Path) -> Option<core::skill::Plugin> { core::skill::Plugin::in_folder(a0) }
fn core_skill_Plugin_installed(a0: &core::machine::Machine, a1: &std::path::Path) -> Vec<core::skill::Plugin> { core::skill::Plugin::installed(a0, a1) }
fn core_skill_Plugin_places(a0: &core::skill::Plugin, a1: &str) -> Vec<std::path::PathBuf> { core::skill::Plugin::places(a0, a1) }
implements!(core::skill::Plugin: Clone + Send + Sync + std::fmt::Debug);
const _: &str = core::skill::INSTRUCTIONS;
variants!(core::skill::SkillError: Unknown(String), Ambiguous(String), NotASkill(String), Unreadable(String, std::io::Error), TooLarge(String, &'static str), Manifest(core::manifest::ManifestError));
implements!(core::skill::SkillError: From<core::manifest::ManifestError> + Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
literal!(core::skill::Skill { name: String, id: String, root: core::path::CanonicalPath, found_at: std::path::PathBuf, plugin: Option<core::path::CanonicalPath> });
fn core_skill_Skill_acts_outside(a0: &core::skill::Skill, a1: &core::machine::Machine, a2: &std::path::Path, a3: &std::path::Path, a4: impl FnOnce() -> Option<core::policy::Policy>) -> Result<Vec<String>, core::skill::SkillError> { core::skill::Skill::acts_outside(a0, a1, a2, a3, a4) }
fn core_skill_Skill_key(a0: &core::skill::Skill) -> String { core::skill::Skill::key(a0) }
fn core_skill_Skill_is_skilljails_own(a0: &core::skill::Skill, a1: &core::machine::Machine) -> bool { core::skill::Skill::is_skilljails_own(a0, a1) }
fn core_skill_Skill_is_skilljails_command(a0: &core::skill::Skill, a1: &core::machine::Machine) -> bool { core::skill::Skill::is_skilljails_command(a0, a1) }
fn core_skill_Skill_is_command(a0: &core::skill::Skill) -> bool { core::skill::Skill::is_command(a0) }
fn core_skill_Skill_instructions_file(a0: &core::skill::Skill) -> std::path::PathBuf { core::skill::Skill::instructions_file(a0) }
fn core_skill_Skill_instructions(a0: &core::skill::Skill) -> Result<String, core::skill::SkillError> { core::skill::Skill::instructions(a0) }
fn core_skill_Skill_users_manifest(a0: &core::skill::Skill, a1: &core::machine::Machine) -> std::path::PathBuf { core::skill::Skill::users_manifest(a0, a1) }
fn core_skill_Skill_manifest(a0: &core::skill::Skill, a1: &core::machine::Machine) -> Result<Option<core::skill::Written>, core::skill::SkillError> { core::skill::Skill::manifest(a0, a1) }
implements!(core::skill::Skill: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(core::skill::Written { manifest: core::manifest::Manifest, file: std::path::PathBuf });
implements!(core::skill::Written: Clone + Send + Sync + std::fmt::Debug);
use core::text as _;
fn core_text_printable(a0: impl std::fmt::Display) -> String { core::text::printable(a0) }
fn core_text_printable_whole(a0: &str) -> String { core::text::printable_whole(a0) }
fn core_text_quoted(a0: &str) -> String { core::text::quoted(a0) }
fn core_text_word(a0: impl std::fmt::Display) -> String { core::text::word(a0) }
fn core_text_listed<T: std::fmt::Display>(a0: impl IntoIterator<Item = T>, a1: usize) -> String { core::text::listed(a0, a1) }
fn core_text_suggest(a0: &str, a1: &[&str]) -> String { core::text::suggest(a0, a1) }
use core::workspace as _;
variants!(core::workspace::WorkspaceError: Missing(String), HoldsState(String), Replaced(String));
implements!(core::workspace::WorkspaceError: Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
fn core_workspace_Workspace_open(a0: &core::machine::Machine, a1: &std::path::Path, a2: &[std::path::PathBuf]) -> Result<core::workspace::Workspace, core::workspace::WorkspaceError> { core::workspace::Workspace::open(a0, a1, a2) }
fn core_workspace_Workspace_project<'s>(a0: &'s core::workspace::Workspace) -> &'s core::path::CanonicalPath { core::workspace::Workspace::project(a0) }
fn core_workspace_Workspace_roots<'s>(a0: &'s core::workspace::Workspace) -> &'s [core::path::CanonicalPath] { core::workspace::Workspace::roots(a0) }
fn core_workspace_Workspace_git_directory<'s>(a0: &'s core::workspace::Workspace) -> &'s core::path::CanonicalPath { core::workspace::Workspace::git_directory(a0) }
fn core_workspace_Workspace_steering_git(a0: &core::workspace::Workspace, a1: &core::machine::Machine) -> Vec<std::path::PathBuf> { core::workspace::Workspace::steering_git(a0, a1) }
implements!(core::workspace::Workspace: Clone + Send + Sync + std::fmt::Debug);

implements!(hooks::Call<'a>: Send + Sync);
literal!(hooks::Input { hook_event_name: String, session_id: String, transcript_path: std::path::PathBuf, cwd: std::path::PathBuf, prompt_id: String, permission_mode: String, agent_id: Option<String>, agent_type: Option<String>, tool_name: String, tool_input: serde_json::Value, tool_use_id: String, error: serde_json::Value, prompt: String, command_name: String, command_args: String, command_source: String, source: String, reason: String, file_path: Option<std::path::PathBuf>, directory: Option<std::path::PathBuf>, background_tasks: Vec<serde::de::IgnoredAny> });
fn hooks_Input_read(a0: impl std::io::Read) -> anyhow::Result<hooks::Input> { hooks::Input::read(a0) }
fn hooks_Input_must_block(a0: &hooks::Input, a1: bool) -> bool { hooks::Input::must_block(a0, a1) }
implements!(hooks::Input: Default + Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
implements!(hooks::Reply: Default + Send + Sync + std::fmt::Debug);
fn hooks_session_start(a0: &hooks::Call<'_>) -> anyhow::Result<hooks::Reply> { hooks::session_start(a0) }
fn hooks_pre_skill(a0: &hooks::Call<'_>) -> anyhow::Result<hooks::Reply> { hooks::pre_skill(a0) }
fn hooks_pre_bash(a0: &hooks::Call<'_>) -> anyhow::Result<hooks::Reply> { hooks::pre_bash(a0) }
fn hooks_pre_fs(a0: &hooks::Call<'_>) -> anyhow::Result<hooks::Reply> { hooks::pre_fs(a0) }
fn hooks_post_tool(a0: &hooks::Call<'_>) -> anyhow::Result<hooks::Reply> { hooks::post_tool(a0) }
fn hooks_stop(a0: &hooks::Call<'_>) -> anyhow::Result<hooks::Reply> { hooks::stop(a0) }
fn hooks_run(a0: fn(&hooks::Call<'_>) -> anyhow::Result<hooks::Reply>) -> std::process::ExitCode { hooks::run(a0) }

use infer::drafter as _;
fn infer_drafter_main() -> std::process::ExitCode { infer::drafter::main() }
literal!(infer::Draft { rules: Vec<infer::Rule>, flags: Vec<infer::Flag>, skipped: Vec<infer::Skipped> });
fn infer_Draft_manifest(a0: &infer::Draft) -> String { infer::Draft::manifest(a0) }
fn infer_Draft_reach<'s>(a0: &'s infer::Draft) -> impl Iterator<Item = &'s infer::Rule> { infer::Draft::reach(a0) }
fn infer_Draft_add_observed(a0: &mut infer::Draft, a1: core::manifest::Grant, a2: Option<core::classes::Class>) { infer::Draft::add_observed(a0, a1, a2) }
implements!(infer::Draft: Clone + Default + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
literal!(infer::Evidence { file: String, line: usize });
implements!(infer::Evidence: Clone + Eq + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
literal!(infer::Flag { kind: infer::FlagKind, detail: String, evidence: Vec<infer::Evidence> });
implements!(infer::Flag: Clone + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
variants!(infer::FlagKind: DownloadAndRun, EncodeAndSend, HiddenUnicode, SensitivePath);
implements!(infer::FlagKind: Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
literal!(infer::Rule { grant: core::manifest::Grant, reach: bool, class: Option<core::classes::Class>, evidence: Vec<infer::Evidence> });
implements!(infer::Rule: Clone + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
literal!(infer::Skipped { file: String, reason: String });
implements!(infer::Skipped: Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
literal!(infer::Options { minimal: bool });
implements!(infer::Options: Clone + Copy + Default + Send + Sync + std::fmt::Debug);
fn infer_infer(a0: &core::skill::Skill, a1: infer::Options) -> Result<infer::Draft, core::skill::SkillError> { infer::infer(a0, a1) }

use jail::apparmor as _;
fn jail_apparmor_compile(a0: &jail::Plan, a1: &core::machine::Machine) -> String { jail::apparmor::compile(a0, a1) }
fn jail_apparmor_name(a0: &core::policy::Files) -> String { jail::apparmor::name(a0) }
fn jail_apparmor_userns_profile(a0: &std::path::Path) -> String { jail::apparmor::userns_profile(a0) }
use jail::seatbelt as _;
fn jail_seatbelt_perform_own_verb() -> Option<std::process::ExitCode> { jail::seatbelt::perform_own_verb() }
const _: &str = jail::seatbelt::FILE_EVENTS;
const _: &str = jail::seatbelt::TRUSTD;
fn jail_seatbelt_compile(a0: &jail::Plan) -> Result<String, jail::JailError> { jail::seatbelt::compile(a0) }
variants!(jail::Changed: WantsJournal, Paths(Vec<String>), Settled { bytes: Option<u64>, missed: core::journal::Missed });
implements!(jail::Changed: Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fn jail_Channel_pair() -> std::io::Result<(jail::Channel, jail::Channel)> { jail::Channel::pair() }
fn jail_Channel_send(a0: &jail::Channel, a1: &impl serde::ser::Serialize, a2: &[std::os::fd::BorrowedFd<'_>]) -> std::io::Result<()> { jail::Channel::send(a0, a1, a2) }
fn jail_Channel_receive<T: serde::de::DeserializeOwned>(a0: &jail::Channel) -> std::io::Result<Option<(T, Vec<std::os::fd::OwnedFd>)>> { jail::Channel::receive(a0) }
fn jail_Channel_close(a0: &jail::Channel) { jail::Channel::close(a0) }
implements!(jail::Channel: From<std::os::unix::net::UnixStream> + Send + Sync + std::fmt::Debug + std::os::fd::AsFd);
literal!(jail::Enforcement { enforces: Vec<jail::Property>, lacks: Vec<jail::Property>, refuses: Vec<&'static str> });
implements!(jail::Enforcement: Clone + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
variants!(jail::Property: Files, ProtectedFiles, NewNames, Attributes, HiddenFiles, Programs, Loader, PrivateTmp, Network, PrivateLoopback, HostSockets, Signals, HiddenProcesses, Cleanup, Explanations, MovedFolders, LateFiles, Links);
fn jail_Property_loss(a0: jail::Property) -> &'static str { jail::Property::loss(a0) }
implements!(jail::Property: Clone + Copy + Eq + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
fn jail_JailError_is_about_namespaces(a0: &jail::JailError) -> bool { jail::JailError::is_about_namespaces(a0) }
implements!(jail::JailError: Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
fn jail_Events_ready(a0: &jail::Events) -> Result<jail::Listeners, jail::JailError> { jail::Events::ready(a0) }
fn jail_Events_receive(a0: &jail::Events) -> Option<(jail::Event, Option<std::os::fd::OwnedFd>)> { jail::Events::receive(a0) }
fn jail_Events_hand_journal(a0: &jail::Events, a1: Result<Option<(core::journal::Handles, u64)>, String>) { jail::Events::hand_journal(a0, a1) }
fn jail_Events_publish(a0: &jail::Events, a1: Option<&std::net::TcpListener>) { jail::Events::publish(a0, a1) }
implements!(jail::Events: Send + Sync + std::os::fd::AsFd);
fn jail_Groundwork_lay(a0: &jail::Walls) -> Result<jail::Groundwork, jail::JailError> { jail::Groundwork::lay(a0) }
fn jail_Groundwork_build(a0: jail::Groundwork, a1: &jail::Plan) -> Result<(jail::Jail, jail::Events), jail::JailError> { jail::Groundwork::build(a0, a1) }
implements!(jail::Groundwork: Send + Sync);
fn jail_Jail_start(a0: &jail::Plan) -> Result<(jail::Jail, jail::Events), jail::JailError> { jail::Jail::start(a0) }
fn jail_Jail_spawn(a0: &jail::Jail, a1: u64, a2: jail::Command, a3: [std::os::fd::BorrowedFd<'_>; 3]) -> std::io::Result<()> { jail::Jail::spawn(a0, a1, a2, a3) }
fn jail_Jail_signal(a0: &jail::Jail, a1: u64, a2: i32) -> std::io::Result<()> { jail::Jail::signal(a0, a1, a2) }
fn jail_Jail_keeper(a0: &jail::Jail) -> i32 { jail::Jail::keeper(a0) }
fn jail_Jail_walls<'s>(a0: &'s jail::Jail) -> &'s jail::Walls { jail::Jail::walls(a0) }
fn jail_Jail_stop(a0: &jail::Jail) { jail::Jail::stop(a0) }
implements!(jail::Jail: Send + Sync);
const _: () = { fn f(v: jail::Listeners) -> Vec<(jail::Port, std::net::TcpListener)> { v } };
const _: &str = jail::KEEPER_NAME;
fn jail_keep_inside(a0: &str) -> std::io::Result<i32> { jail::keep_inside(a0) }
fn jail_oci_config(a0: &jail::Plan) -> std::io::Result<serde_json::Value> { jail::oci_config(a0) }
variants!(jail::Attempt: Read(std::path::PathBuf), Write(std::path::PathBuf), Run(std::path::PathBuf), Look(std::path::PathBuf), List(std::path::PathBuf), LookUp(String), Dial(String, u16), Socket(std::path::PathBuf), Listen(u16), Service(String));
implements!(jail::Attempt: Clone + Eq + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::hash::Hash);
literal!(jail::Command { program: std::ffi::OsString, arguments: Vec<std::ffi::OsString>, env: core::machine::Env, cwd: std::ffi::OsString, is_last: bool, rlimits: jail::Rlimits });
implements!(jail::Command: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
variants!(jail::Event: Refused(jail::Refused), Changed(jail::Changed), Connection { to: Option<(String, u16)> }, Publish { port: u16 }, Exited { id: u64, status: i32 }, Reaped { written: u64 }, NotStarted { id: u64, errno: i32 });
implements!(jail::Event: Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(jail::Refused { attempt: jail::Attempt, why: core::denial::Why, named: bool });
implements!(jail::Refused: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(jail::Rlimits { file_size: Option<u64>, processes: Option<u64> });
implements!(jail::Rlimits: Clone + Copy + Default + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(jail::Mount { at: core::path::CanonicalPath, source: jail::Source, writable: bool, executable: bool });
implements!(jail::Mount: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fields!(jail::Plan { walls: jail::Walls, places: Option<core::policy::Places>, mounts: Vec<jail::Mount>, folders: Vec<core::path::CanonicalPath>, links: Vec<core::path::Link>, ports: Vec<jail::Port>, net: core::net::NetPolicy, listen: Vec<std::ops::RangeInclusive<u16>>, installs: Option<(core::path::CanonicalPath, Vec<String>)>, provided: Vec<(std::path::PathBuf, String)>, files: core::policy::Files, programs: core::programs::Programs, git: Option<std::path::PathBuf>, reports_changes: bool, services: Vec<core::policy::system::Service>, proxy_token: Option<String>, apparmor: Option<String> });
fn jail_Plan_new(a0: &core::policy::Policy, a1: &core::machine::Machine, a2: jail::Storage, a3: jail::Walls) -> Result<jail::Plan, jail::JailError> { jail::Plan::new(a0, a1, a2, a3) }
implements!(jail::Plan: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(jail::Port { address: std::net::SocketAddr, forwards_to: Option<String> });
implements!(jail::Port: Clone + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
variants!(jail::Source: Host, Private(std::path::PathBuf), Memory, Mask { is_folder: bool });
implements!(jail::Source: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(jail::Storage { tmp: Option<std::path::PathBuf>, data: Option<std::path::PathBuf>, skill_copy: Option<(core::path::CanonicalPath, std::path::PathBuf)> });
implements!(jail::Storage: Clone + Default + Send + Sync + std::fmt::Debug);
fn jail_remove_abandoned(a0: &core::machine::Machine) { jail::remove_abandoned(a0) }
fn jail_has_writer(a0: &std::fs::File) -> Option<bool> { jail::has_writer(a0) }
literal!(jail::Walls { backend: core::backend::Backend, broker: bool, landlock: u32, launcher: Option<std::path::PathBuf> });
fn jail_Walls_enforcement(a0: &jail::Walls) -> jail::Enforcement { jail::Walls::enforcement(a0) }
const _: &[core::backend::Backend] = jail::Walls::DEFAULT;
const _: &[core::backend::Backend] = jail::Walls::OUTER;
fn jail_Walls_ideal(a0: core::backend::Backend) -> jail::Walls { jail::Walls::ideal(a0) }
fn jail_Walls_candidates(a0: &[core::backend::Backend], a1: u32) -> Vec<jail::Walls> { jail::Walls::candidates(a0, a1) }
fn jail_Walls_launchers_of(a0: core::backend::Backend) -> &'static [&'static str] { jail::Walls::launchers_of(a0) }
fn jail_Walls_has_namespaces(a0: &jail::Walls) -> bool { jail::Walls::has_namespaces(a0) }
fn jail_Walls_is_native(a0: &jail::Walls) -> bool { jail::Walls::is_native(a0) }
fn jail_Walls_is_landlock_alone(a0: &jail::Walls) -> bool { jail::Walls::is_landlock_alone(a0) }
implements!(jail::Walls: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);

fn mcp_main() -> std::process::ExitCode { mcp::main() }
const _: &str = mcp::PROGRAM;
const _: u64 = mcp::MAX_FILE_BYTES;
const _: u64 = mcp::MAX_QUESTION_BYTES;
const _: usize = mcp::MAX_TARGETS;
literal!(mcp::Target { path: std::path::PathBuf, is_folder: bool });
implements!(mcp::Target: Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize);
variants!(mcp::Question: May { access: core::policy::Access, target: mcp::Target, bytes: u64 }, Opened, Ways(std::path::PathBuf), Which(Vec<mcp::Target>));
implements!(mcp::Question: Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize);
variants!(mcp::Answer: Yes, No(String), Only(Vec<String>), Each(Vec<bool>));
implements!(mcp::Answer: Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize);

fn proxy_Inspection_new(a0: proxy::Roots, a1: Vec<proxy::Credential>) -> std::io::Result<proxy::Inspection> { proxy::Inspection::new(a0, a1) }
fn proxy_Inspection_added_roots(a0: &proxy::Inspection) -> String { proxy::Inspection::added_roots(a0) }
fn proxy_Inspection_system_roots<'s>(a0: &'s proxy::Inspection) -> &'s str { proxy::Inspection::system_roots(a0) }
fn proxy_Inspection_is_expiring(a0: &proxy::Inspection) -> bool { proxy::Inspection::is_expiring(a0) }
fn proxy_Inspection_credentials<'s>(a0: &'s proxy::Inspection) -> impl Iterator<Item = &'s proxy::Credential> { proxy::Inspection::credentials(a0) }
implements!(proxy::Inspection: Send + Sync);
literal!(proxy::Limits { connections: usize, header_timeout: std::time::Duration, resolve_timeout: std::time::Duration, connect_timeout: std::time::Duration });
implements!(proxy::Limits: Clone + Copy + Default + Send + Sync + std::fmt::Debug);
implements!(proxy::Handed: Send + Sync + std::fmt::Debug);
fn proxy_Handover_new() -> (proxy::Handover, proxy::Entrance) { proxy::Handover::new() }
fn proxy_Handover_hand(a0: &proxy::Handover, a1: std::net::TcpStream, a2: Option<(core::net::Host, u16)>) { proxy::Handover::hand(a0, a1, a2) }
implements!(proxy::Handover: Send + Sync);
const _: () = { struct S; impl proxy::Network for S { fn resolve(&self, a1: &core::net::HostName) -> proxy::Pending<Vec<std::net::IpAddr>> { any() } fn dial(&self, a1: std::net::SocketAddr) -> proxy::Pending<tokio::net::TcpStream> { any() } fn own_addresses(&self) -> std::io::Result<Vec<std::net::IpAddr>> { any() } } };
const _: () = { fn f<T>(v: proxy::Pending<T>) -> std::pin::Pin<Box<(dyn Future<Output = std::io::Result<T>> + Send)>> { v } };
const _: proxy::SystemNetwork = proxy::SystemNetwork;
implements!(proxy::SystemNetwork: Clone + Copy + Send + Sync + proxy::Network + std::fmt::Debug);
literal!(proxy::Record { method: String, host: String, port: u16, allowed: bool, reason: Option<String>, denial: Option<core::denial::Denial> });
implements!(proxy::Record: Clone + PartialEq + Send + Sync + std::fmt::Debug);
fields!(proxy::Credential { secret: core::net::Secret, needs_tls: bool });
fn proxy_Credential_new(a0: core::net::Secret, a1: impl Fn() -> Result<String, String> + Send + Sync + 'static) -> std::io::Result<proxy::Credential> { proxy::Credential::new(a0, a1) }
fn proxy_Credential_placeholder<'s>(a0: &'s proxy::Credential) -> &'s str { proxy::Credential::placeholder(a0) }
implements!(proxy::Credential: Send + Sync);
const _: usize = proxy::MAX_SECRET_BYTES;
fields!(proxy::Roots { system: String, extra: String });
fn proxy_Roots_read(a0: &[std::path::PathBuf]) -> proxy::Roots { proxy::Roots::read(a0) }
implements!(proxy::Roots: Send + Sync);
fn proxy_Token_with_password(a0: String) -> proxy::Token { proxy::Token::with_password(a0) }
implements!(proxy::Token: Clone + Send + Sync + std::fmt::Debug);
fn proxy_Upstream_from_env(a0: impl Fn(&str) -> Option<String>) -> Result<proxy::Upstream, proxy::UpstreamError> { proxy::Upstream::from_env(a0) }
implements!(proxy::Upstream: Clone + Default + Send + Sync + std::fmt::Debug);
implements!(proxy::UpstreamError: Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
variants!(proxy::Entrance: Proxy(std::net::TcpListener), Forward { listener: std::net::TcpListener, host: core::net::Host, port: u16 }, Handed(proxy::Handed));
implements!(proxy::Entrance: Send + Sync + std::fmt::Debug);
literal!(proxy::Egress { policy: core::net::NetPolicy, upstream: proxy::Upstream, record: Box<(dyn Fn(proxy::Record) + Send + Sync)>, token: Option<proxy::Token>, inspection: Option<std::sync::Arc<proxy::Inspection>> });
fn proxy_Egress_new(a0: core::net::NetPolicy, a1: impl Fn(proxy::Record) + Send + Sync + 'static) -> proxy::Egress { proxy::Egress::new(a0, a1) }
implements!(proxy::Egress: Send + Sync);
fn proxy_serve(a0: Vec<proxy::Entrance>, a1: proxy::Egress) -> std::io::Result<()> { proxy::serve(a0, a1) }
fn proxy_serve_with(a0: Vec<proxy::Entrance>, a1: proxy::Egress, a2: impl proxy::Network + 'static, a3: proxy::Limits) -> std::io::Result<()> { proxy::serve_with(a0, a1, a2, a3) }

use store::allowance as _;
fn store_allowance_Allowance_of(a0: &store::allowance::Allowance, a1: core::manifest::Limit) -> u64 { store::allowance::Allowance::of(a0, a1) }
fn store_allowance_Allowance_is_set(a0: &store::allowance::Allowance, a1: core::manifest::Limit) -> bool { store::allowance::Allowance::is_set(a0, a1) }
fn store_allowance_Allowance_denial(a0: &store::allowance::Allowance, a1: core::manifest::Limit) -> core::denial::Denial { store::allowance::Allowance::denial(a0, a1) }
implements!(store::allowance::Allowance: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(store::allowance::Usage { reads: u64, writes: u64, written: u64 });
implements!(store::allowance::Usage: Clone + Copy + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
use store::approval as _;
literal!(store::approval::Offer { skill: core::skill::Skill, lock: store::lock::Lock, standing: store::lock::Standing });
fn store_approval_Offer_needs_naming(a0: &store::approval::Offer) -> bool { store::approval::Offer::needs_naming(a0) }
fn store_approval_Offer_abilities(a0: &store::approval::Offer) -> Vec<String> { store::approval::Offer::abilities(a0) }
fn store_approval_Offer_gains_permissions(a0: &store::approval::Offer) -> bool { store::approval::Offer::gains_permissions(a0) }
fn store_approval_Offer_summary(a0: &store::approval::Offer) -> String { store::approval::Offer::summary(a0) }
implements!(store::approval::Offer: Send + Sync);
literal!(store::approval::Export { approvals: Vec<store::lock::Lock> });
fn store_approval_Export_to_json(a0: &store::approval::Export) -> String { store::approval::Export::to_json(a0) }
fn store_approval_Export_load(a0: &std::path::Path) -> store::Result<store::approval::Export> { store::approval::Export::load(a0) }
implements!(store::approval::Export: Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize);
fn store_approval_hash(a0: &core::manifest::Manifest) -> String { store::approval::hash(a0) }
fn store_approval_indented(a0: &str, a1: &[String]) -> String { store::approval::indented(a0, a1) }
fn store_approval_secrets_in_words(a0: &core::policy::Risk) -> Vec<String> { store::approval::secrets_in_words(a0) }
fn store_approval_abilities(a0: &core::manifest::Manifest, a1: &core::policy::Risk) -> Vec<String> { store::approval::abilities(a0, a1) }
use store::audit as _;
variants!(store::audit::Decision: Allow, Deny);
implements!(store::audit::Decision: Clone + Copy + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
variants!(store::audit::Event: Approval { tree_sha256: String, trusted: bool }, Revocation, Grant { grant: core::manifest::Grant, lasting: bool }, Activation { tree_sha256: String, active: bool }, Release, Start { command: String, trusted: bool }, Command { command: String, status: i32 }, Denial { action: String, reason: String, grant: Option<core::manifest::Grant>, class: Option<core::classes::Class> }, Request { method: String, host: String, port: u16, decision: store::audit::Decision, reason: Option<String> }, Write { paths: Vec<String> }, Undo { restored: usize, left: usize }, Read { paths: Vec<String> }, Unjailed { command: String }, State { from: store::state::State, to: store::state::State }, Summary(store::audit::Summary), Torn { bytes: u64 }, Expiry { log: String, entries: u64 });
fn store_audit_Event_kind(a0: &store::audit::Event) -> String { store::audit::Event::kind(a0) }
fn store_audit_Event_is_denial(a0: &store::audit::Event) -> bool { store::audit::Event::is_denial(a0) }
implements!(store::audit::Event: Clone + From<&'a core::denial::Denial> + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
literal!(store::audit::Summary { skills: Vec<String>, commands: usize, requests: usize, denials: usize });
fn store_audit_Summary_of(a0: &[store::audit::Entry]) -> store::audit::Summary { store::audit::Summary::of(a0) }
implements!(store::audit::Summary: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
implements!(store::audit::PublicKey: Clone + Copy + Send + Sync + std::fmt::Debug + std::fmt::Display + std::str::FromStr<Err = &'static str>);
implements!(store::audit::Retention: Clone + Copy + Default + Send + Sync + TryFrom<String, Error = &'static str> + serde::de::Deserialize<'de> + std::fmt::Debug);
variants!(store::audit::Depth: Chain, EverySignature);
implements!(store::audit::Depth: Clone + Copy + PartialEq + Send + Sync);
variants!(store::audit::Fault: Edited { seq: u64 }, Inserted, Removed { from: u64, to: u64 }, Reordered { seq: u64, after: u64 }, Replaced { seq: u64 }, CutOff { from: u64, to: u64 }, Deleted { entries: u64 }, NoHead, Uncertified, HeadLost { after: u64 });
implements!(store::audit::Fault: Clone + Copy + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
literal!(store::audit::Finding { line: Option<u64>, fault: store::audit::Fault });
implements!(store::audit::Finding: Clone + Send + Sync + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
literal!(store::audit::Verdict { log: String, entries: u64, head: Option<String>, torn_line: Option<u64>, findings: Vec<store::audit::Finding> });
implements!(store::audit::Verdict: Default + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
literal!(store::audit::Entry { seq: u64, ts: String, session: String, skill: String, skill_sha256: Option<String>, event: store::audit::Event, prev: String });
implements!(store::audit::Entry: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fn store_audit_Audit_verify(a0: &store::audit::Audit, a1: Option<&store::audit::PublicKey>, a2: store::audit::Depth) -> store::Result<Option<store::audit::Verdict>> { store::audit::Audit::verify(a0, a1, a2) }
fn store_audit_Audit_about(a0: store::audit::Audit, a1: &str) -> store::audit::Audit { store::audit::Audit::about(a0, a1) }
fn store_audit_Audit_hiding(a0: store::audit::Audit, a1: &[String], a2: &core::machine::Env) -> store::audit::Audit { store::audit::Audit::hiding(a0, a1, a2) }
fn store_audit_Audit_record(a0: &store::audit::Audit, a1: &str, a2: store::audit::Event) -> store::Result<()> { store::audit::Audit::record(a0, a1, a2) }
fn store_audit_Audit_read(a0: &store::audit::Audit) -> store::Result<store::audit::Log> { store::audit::Audit::read(a0) }
implements!(store::audit::Audit: Clone + Send + Sync);
literal!(store::audit::Log { entries: Vec<store::audit::Entry>, unreadable: usize });
implements!(store::audit::Log: Default + Send + Sync);
use store::config as _;
variants!(store::config::AfterTurn: Hold, Release);
implements!(store::config::AfterTurn: Clone + Copy + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
literal!(store::config::Jail { backend: Option<core::backend::Backend>, outer_wall: Vec<String>, landlock_abi: Option<std::num::NonZeroU32> });
implements!(store::config::Jail: Clone + Default + Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
fields!(store::config::Config { after_turn: store::config::AfterTurn, strict: bool, audit_retention: store::audit::Retention, jail: store::config::Jail, undo: store::undo::Settings, limits: core::manifest::Limits, grace: store::state::Grace, secrets: std::collections::BTreeMap<String, store::config::SecretSetting> });
implements!(store::config::Config: Clone + Default + Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
literal!(store::config::SecretSetting { command: String });
implements!(store::config::SecretSetting: Clone + Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
use store::force as _;
variants!(store::force::Force: Sealed, Jailed { manifest: Box<core::manifest::Manifest>, editable: bool }, Trusted);
fn store_force_Force_of_lock(a0: &store::lock::Lock, a1: &std::path::Path) -> store::force::Force { store::force::Force::of_lock(a0, a1) }
implements!(store::force::Force: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
use store::guard as _;
fn store_guard_guarded(a0: &str, a1: &str) -> String { store::guard::guarded(a0, a1) }
fn store_guard_marked(a0: &str, a1: &str) -> String { store::guard::marked(a0, a1) }
fn store_guard_token_of(a0: &str) -> Option<&str> { store::guard::token_of(a0) }
fn store_guard_may_close_guard(a0: &str) -> bool { store::guard::may_close_guard(a0) }
use store::ledger as _;
literal!(store::ledger::Ledger { client: store::ledger::Client, state: store::state::State, absence: Option<store::state::Absence>, skills: Vec<store::ledger::InPlay>, turn_open: bool, turn_id: String, last_acted: String, turns: u64, inherits: bool, tickets: Vec<store::ledger::Ticket>, lockout: store::lockout::Lockout, inline: Vec<(String, store::ledger::InPlay)>, unticketed: u64, pending: Vec<(String, store::ledger::Effect)>, offered: Vec<(String, String, store::ledger::Effect)>, refused: Vec<(String, core::manifest::Grant)>, granted: Vec<(String, core::manifest::Grant)>, asked: Vec<String>, agreed: Vec<String>, flows: Vec<core::compose::Flow>, in_development: Vec<(String, core::manifest::Manifest)>, agents: Vec<String>, working: Vec<String>, plans: Vec<std::path::PathBuf>, used: std::collections::BTreeMap<String, store::allowance::Usage> });
fn store_ledger_Ledger_usage<'s>(a0: &'s mut store::ledger::Ledger, a1: &core::skill::Skill) -> &'s mut store::allowance::Usage { store::ledger::Ledger::usage(a0, a1) }
fn store_ledger_Ledger_governing<'s>(a0: &'s store::ledger::Ledger, a1: Option<&str>) -> Option<&'s store::ledger::InPlay> { store::ledger::Ledger::governing(a0, a1) }
fn store_ledger_Ledger_entry<'s>(a0: &'s store::ledger::Ledger, a1: &core::skill::Skill) -> Option<&'s store::ledger::InPlay> { store::ledger::Ledger::entry(a0, a1) }
fn store_ledger_Ledger_any_active(a0: &store::ledger::Ledger) -> bool { store::ledger::Ledger::any_active(a0) }
fn store_ledger_Ledger_is_in_play(a0: &store::ledger::Ledger) -> bool { store::ledger::Ledger::is_in_play(a0) }
fn store_ledger_Ledger_is_jailing(a0: &store::ledger::Ledger) -> bool { store::ledger::Ledger::is_jailing(a0) }
fn store_ledger_Ledger_note_activity(a0: &mut store::ledger::Ledger) { store::ledger::Ledger::note_activity(a0) }
fn store_ledger_Ledger_pause_turn(a0: &mut store::ledger::Ledger) { store::ledger::Ledger::pause_turn(a0) }
fn store_ledger_Ledger_end_turn(a0: &mut store::ledger::Ledger) { store::ledger::Ledger::end_turn(a0) }
fn store_ledger_Ledger_take_pending(a0: &mut store::ledger::Ledger, a1: &str) -> Option<store::ledger::Effect> { store::ledger::Ledger::take_pending(a0, a1) }
implements!(store::ledger::Ledger: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(store::ledger::Client { pid: Option<i32>, project: std::path::PathBuf, transcript: std::path::PathBuf, added: Vec<std::path::PathBuf>, plugin_folders: Vec<std::path::PathBuf>, preloads: Vec<(String, Vec<String>)>, files: Vec<(core::policy::Access, std::path::PathBuf)>, env_file: Option<std::path::PathBuf>, has_handed_over: bool, skill_roots: Vec<std::path::PathBuf> });
fn store_ledger_Client_is_known(a0: &store::ledger::Client) -> bool { store::ledger::Client::is_known(a0) }
fn store_ledger_Client_catalog<'a>(a0: &store::ledger::Client, a1: &'a core::machine::Machine) -> core::skill::Catalog<'a> { store::ledger::Client::catalog(a0, a1) }
fn store_ledger_Client_is_running(a0: &store::ledger::Client) -> bool { store::ledger::Client::is_running(a0) }
implements!(store::ledger::Client: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(store::ledger::InPlay { skill: core::skill::Skill, tree: String, active: bool, agent: Option<String> });
fn store_ledger_InPlay_held(a0: core::skill::Skill) -> Result<store::ledger::InPlay, core::skill::SkillError> { store::ledger::InPlay::held(a0) }
implements!(store::ledger::InPlay: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(store::ledger::Ticket { token: Option<String>, call: String, agent: Option<String>, errand: store::ledger::Errand, taken: bool, in_background: bool, unticketed_before: u64 });
fn store_ledger_Ticket_outlives_turn(a0: &store::ledger::Ticket) -> bool { store::ledger::Ticket::outlives_turn(a0) }
implements!(store::ledger::Ticket: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
variants!(store::ledger::Errand: Run { command: String, under: store::ledger::InPlay }, Confirm { message: String });
implements!(store::ledger::Errand: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(store::ledger::Effect { approve: Vec<(core::skill::Skill, store::lock::Lock)>, enter: Vec<store::ledger::InPlay>, beneath: bool, agree: Vec<String>, grant: Option<(core::skill::Skill, core::manifest::Grant)>, release: bool });
implements!(store::ledger::Effect: Clone + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
fn store_ledger_remember<T: PartialEq>(a0: &mut Vec<T>, a1: T) { store::ledger::remember(a0, a1) }
use store::lock as _;
literal!(store::lock::Lock { id: String, name: String, approved_at: String, tree_sha256: String, manifest_sha256: String, files: core::skill::Digest, manifest: core::manifest::Manifest, risk_summary: core::policy::Risk, users_manifest: Option<String>, trusted: bool, outside: Vec<String>, grants: Vec<store::lock::Granted> });
fn store_lock_Lock_manifest_in(a0: &store::lock::Lock, a1: &std::path::Path) -> core::manifest::Manifest { store::lock::Lock::manifest_in(a0, a1) }
implements!(store::lock::Lock: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
literal!(store::lock::Granted { grant: core::manifest::Grant, here: Option<std::path::PathBuf>, declare: Vec<core::manifest::Declaration> });
implements!(store::lock::Granted: Clone + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
variants!(store::lock::Standing: Unapproved, Approved(store::lock::Lock), Changed(store::lock::Lock, Vec<String>));
fn store_lock_Standing_name(a0: &store::lock::Standing) -> &'static str { store::lock::Standing::name(a0) }
implements!(store::lock::Standing: Send + Sync + std::fmt::Debug);
use store::lockout as _;
fn store_lockout_Lockout_left(a0: &store::lockout::Lockout, a1: std::time::SystemTime) -> Option<std::time::Duration> { store::lockout::Lockout::left(a0, a1) }
implements!(store::lockout::Lockout: Clone + Copy + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
use store::redeem as _;
variants!(store::redeem::Redemption: Errand(store::ledger::Errand), UsersOwn, Refused(String));
implements!(store::redeem::Redemption: Send + Sync);
use store::scheduled as _;
use store::session as _;
fields!(store::session::Session<'a> { store: store::Store<'a>, id: String });
fn store_session_Session_workspace<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger) -> store::Result<core::workspace::Workspace> { store::session::Session::workspace(a0, a1) }
fn store_session_Session_catalog<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger) -> core::skill::Catalog<'a> { store::session::Session::catalog(a0, a1) }
fn store_session_Session_force<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger, a2: &store::ledger::InPlay) -> store::Result<store::force::Force> { store::session::Session::force(a0, a1, a2) }
fn store_session_Session_sealed_notice<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger, a2: &core::skill::Skill) -> String { store::session::Session::sealed_notice(a0, a1, a2) }
fn store_session_Session_policy<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger, a2: &core::skill::Skill, a3: &store::force::Force) -> store::Result<core::policy::Policy> { store::session::Session::policy(a0, a1, a2, a3) }
fn store_session_Session_party<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger, a2: &core::skill::Skill, a3: &store::force::Force) -> store::Result<core::compose::Party> { store::session::Session::party(a0, a1, a2, a3) }
fn store_session_Session_apply<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger, a2: store::ledger::Effect) -> store::Result<()> { store::session::Session::apply(a0, a1, a2) }
fn store_session_Session_release<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger) -> store::Result<()> { store::session::Session::release(a0, a1) }
fn store_session_Session_explain<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger, a2: &core::skill::Skill, a3: &[core::denial::Denial]) -> store::Result<Vec<String>> { store::session::Session::explain(a0, a1, a2, a3) }
fn store_session_Session_hand_over<'a>(a0: &store::session::Session<'a>) -> String { store::session::Session::hand_over(a0) }
fn store_session_Session_redeem<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger, a2: &str) -> store::Result<store::redeem::Redemption> { store::session::Session::redeem(a0, a1, a2) }
fn store_session_Session_audit<'a>(a0: &store::session::Session<'a>) -> store::audit::Audit { store::session::Session::audit(a0) }
fn store_session_Session_is_in_play<'a>(a0: &store::session::Session<'a>) -> bool { store::session::Session::is_in_play(a0) }
fn store_session_Session_stands_still<'a>(a0: &store::session::Session<'a>) -> bool { store::session::Session::stands_still(a0) }
fn store_session_Session_read<'a>(a0: &store::session::Session<'a>) -> store::Result<store::ledger::Ledger> { store::session::Session::read(a0) }
fn store_session_Session_update<'a, T, E: From<store::StoreError>>(a0: &store::session::Session<'a>, a1: impl FnOnce(&mut store::ledger::Ledger) -> Result<T, E>) -> Result<T, E> { store::session::Session::update(a0, a1) }
fn store_session_Session_reset<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger) -> store::Result<()> { store::session::Session::reset(a0, a1) }
fn store_session_Session_lock<'a>(a0: &store::session::Session<'a>, a1: &str) -> store::Result<std::fs::File> { store::session::Session::lock(a0, a1) }
fn store_session_Session_temp_folder<'a>(a0: &store::session::Session<'a>, a1: &core::skill::Skill) -> std::path::PathBuf { store::session::Session::temp_folder(a0, a1) }
fn store_session_Session_clear_temp<'a>(a0: &store::session::Session<'a>) { store::session::Session::clear_temp(a0) }
fn store_session_Session_socket<'a>(a0: &store::session::Session<'a>, a1: &str, a2: &str) -> std::io::Result<store::session::SocketPath> { store::session::Session::socket(a0, a1, a2) }
fn store_session_Session_stop_jail<'a>(a0: &store::session::Session<'a>, a1: &str) { store::session::Session::stop_jail(a0, a1) }
fn store_session_Session_stop_jails<'a>(a0: &store::session::Session<'a>) { store::session::Session::stop_jails(a0) }
fn store_session_Session_transit<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger, a2: store::state::State) -> store::Result<()> { store::session::Session::transit(a0, a1, a2) }
fn store_session_Session_begin<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger) -> store::Result<()> { store::session::Session::begin(a0, a1) }
fn store_session_Session_lose_client<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger, a2: i32) -> store::Result<()> { store::session::Session::lose_client(a0, a1, a2) }
fn store_session_Session_grace<'a>(a0: &store::session::Session<'a>) -> std::time::Duration { store::session::Session::grace(a0) }
fn store_session_Session_grace_left<'a>(a0: &store::session::Session<'a>, a1: &store::ledger::Ledger) -> Option<std::time::Duration> { store::session::Session::grace_left(a0, a1) }
fn store_session_Session_catch_up<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger) -> store::Result<()> { store::session::Session::catch_up(a0, a1) }
fn store_session_Session_reconnect<'a>(a0: &store::session::Session<'a>, a1: &mut store::ledger::Ledger) -> store::Result<()> { store::session::Session::reconnect(a0, a1) }
fn store_session_Session_before_write<'a>(a0: &store::session::Session<'a>, a1: &str, a2: &core::skill::Skill, a3: &std::path::Path, a4: &std::path::Path) -> store::Result<Option<String>> { store::session::Session::before_write(a0, a1, a2, a3, a4) }
fn store_session_Session_after_write<'a>(a0: &store::session::Session<'a>, a1: &str) -> store::Result<()> { store::session::Session::after_write(a0, a1) }
fn store_session_Session_end_activation<'a>(a0: &store::session::Session<'a>, a1: &str) { store::session::Session::end_activation(a0, a1) }
implements!(store::session::Session<'a>: Clone + Send + Sync);
fields!(store::session::SocketPath { path: std::path::PathBuf });
implements!(store::session::SocketPath: Send + Sync);
use store::state as _;
variants!(store::state::State: Pending, Active, Paused, Disconnected, Aborted, Completed);
fn store_state_State_may_become(a0: store::state::State, a1: store::state::State) -> bool { store::state::State::may_become(a0, a1) }
fn store_state_State_is_over(a0: store::state::State) -> bool { store::state::State::is_over(a0) }
fn store_state_State_standstill(a0: store::state::State) -> Option<&'static str> { store::state::State::standstill(a0) }
implements!(store::state::State: Clone + Copy + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display);
literal!(store::state::Absence { since: std::time::SystemTime, was_paused: bool });
implements!(store::state::Absence: Clone + Copy + PartialEq + Send + Sync + serde::de::Deserialize<'de> + serde::ser::Serialize + std::fmt::Debug);
const _: () = { fn f<'a>() { let _: fn(std::time::Duration) -> _ = store::state::Grace; } };
literal!(store::state::Grace { 0: std::time::Duration });
implements!(store::state::Grace: Clone + Copy + Default + PartialEq + Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
use store::undo as _;
variants!(store::undo::Action: Created, Changed, Renamed, Deleted);
implements!(store::undo::Action: Clone + Copy + PartialEq + Send + Sync + serde::ser::Serialize + std::fmt::Debug);
fields!(store::undo::Item { path: std::path::PathBuf, action: store::undo::Action, verdict: store::undo::Verdict, to: Option<std::path::PathBuf>, is_destination: bool, was_shared: bool, earlier: Option<std::path::PathBuf>, first: Option<std::path::PathBuf>, replaced: Option<std::path::PathBuf> });
fn store_undo_Item_versions<'s>(a0: &'s store::undo::Item) -> impl Iterator<Item = (&'s str, &'s std::path::PathBuf)> { store::undo::Item::versions(a0) }
implements!(store::undo::Item: Send + Sync);
variants!(store::undo::Verdict: PutBack, LeftAlone(String), Failed(String));
implements!(store::undo::Verdict: Clone + PartialEq + Send + Sync + std::fmt::Debug);
fn store_undo_Keeper_new(a0: &core::skill::Skill, a1: &std::path::Path, a2: Option<&str>) -> store::undo::Keeper { store::undo::Keeper::new(a0, a1, a2) }
fn store_undo_Keeper_open(a0: &store::undo::Keeper, a1: store::Store<'_>) -> store::Result<Option<(core::journal::Handles, u64)>> { store::undo::Keeper::open(a0, a1) }
fn store_undo_Keeper_after_command(a0: &store::undo::Keeper, a1: store::Store<'_>, a2: Option<u64>) { store::undo::Keeper::after_command(a0, a1, a2) }
implements!(store::undo::Keeper: Send + Sync);
implements!(store::undo::NoUndo: Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
fn store_undo_Snapshot_take(a0: store::Store<'_>, a1: &[std::path::PathBuf]) -> Result<Option<store::undo::Snapshot>, store::undo::NoUndo> { store::undo::Snapshot::take(a0, a1) }
fn store_undo_Snapshot_finish(a0: store::undo::Snapshot, a1: store::Store<'_>, a2: &store::undo::Keeper) -> Result<(Vec<std::path::PathBuf>, core::journal::Missed), store::undo::NoUndo> { store::undo::Snapshot::finish(a0, a1, a2) }
implements!(store::undo::Snapshot: Send + Sync);
literal!(store::undo::Settings { enabled: bool, max_mb: u64, keep_days: u32 });
implements!(store::undo::Settings: Clone + Copy + Default + Send + Sync + serde::de::Deserialize<'de> + std::fmt::Debug);
fields!(store::undo::Activation { header: core::journal::Header });
fn store_undo_Activation_preview(a0: &store::undo::Activation, a1: core::journal::HasWriter) -> store::Result<Vec<store::undo::Item>> { store::undo::Activation::preview(a0, a1) }
fn store_undo_Activation_undo(a0: &store::undo::Activation, a1: store::Store<'_>, a2: core::journal::HasWriter) -> store::Result<Vec<store::undo::Item>> { store::undo::Activation::undo(a0, a1, a2) }
fn store_undo_Activation_counts(a0: &store::undo::Activation) -> store::Result<bool> { store::undo::Activation::counts(a0) }
fn store_undo_Activation_id(a0: &store::undo::Activation) -> String { store::undo::Activation::id(a0) }
fn store_undo_Activation_began(a0: &store::undo::Activation) -> String { store::undo::Activation::began(a0) }
implements!(store::undo::Activation: Send + Sync);
fn store_random_token() -> String { store::random_token() }
variants!(store::StoreError: File { path: String, cause: String, mend: &'static str }, SessionId(String), NotRun(&'static str), Transition { from: store::state::State, to: store::state::State }, Skill(core::skill::SkillError), Manifest(core::manifest::ManifestError), Workspace(core::workspace::WorkspaceError));
implements!(store::StoreError: From<core::manifest::ManifestError> + From<core::skill::SkillError> + From<core::workspace::WorkspaceError> + Send + Sync + std::error::Error + std::fmt::Debug + std::fmt::Display);
const _: () = { fn f<T>(v: store::Result<T>) -> Result<T, store::StoreError> { v } };
literal!(store::Store { machine: &'a core::machine::Machine });
fn store_Store_allowance<'a>(a0: &store::Store<'a>, a1: core::manifest::Limits) -> store::Result<store::allowance::Allowance> { store::Store::allowance(a0, a1) }
fn store_Store_offer<'a>(a0: &store::Store<'a>, a1: &core::skill::Skill, a2: &core::workspace::Workspace) -> store::Result<store::approval::Offer> { store::Store::offer(a0, a1, a2) }
fn store_Store_expire_logs<'a>(a0: &store::Store<'a>) -> store::Result<Vec<String>> { store::Store::expire_logs(a0) }
fn store_Store_install_key<'a>(a0: &store::Store<'a>) -> store::Result<Option<store::audit::PublicKey>> { store::Store::install_key(a0) }
fn store_Store_audit<'a>(a0: &store::Store<'a>, a1: Option<&str>) -> store::audit::Audit { store::Store::audit(a0, a1) }
fn store_Store_audits<'a>(a0: &store::Store<'a>) -> Vec<store::audit::Audit> { store::Store::audits(a0) }
fn store_Store_whole_log<'a>(a0: &store::Store<'a>) -> store::Result<store::audit::Log> { store::Store::whole_log(a0) }
fn store_Store_cached<'a, T: serde::de::DeserializeOwned>(a0: &store::Store<'a>, a1: &str) -> Option<T> { store::Store::cached(a0, a1) }
fn store_Store_cache<'a>(a0: &store::Store<'a>, a1: &str, a2: Option<&impl serde::ser::Serialize>) { store::Store::cache(a0, a1, a2) }
fn store_Store_config<'a>(a0: &store::Store<'a>) -> store::Result<store::config::Config> { store::Store::config(a0) }
fn store_Store_lock<'a>(a0: &store::Store<'a>, a1: &core::skill::Skill) -> store::Result<Option<store::lock::Lock>> { store::Store::lock(a0, a1) }
fn store_Store_save_lock<'a>(a0: &store::Store<'a>, a1: &core::skill::Skill, a2: &store::lock::Lock) -> store::Result<()> { store::Store::save_lock(a0, a1, a2) }
fn store_Store_approve<'a>(a0: &store::Store<'a>, a1: Option<&str>, a2: &core::skill::Skill, a3: &store::lock::Lock) -> store::Result<()> { store::Store::approve(a0, a1, a2, a3) }
fn store_Store_revoke<'a>(a0: &store::Store<'a>, a1: Option<&str>, a2: &core::skill::Skill) -> store::Result<bool> { store::Store::revoke(a0, a1, a2) }
fn store_Store_users_manifest_hash<'a>(a0: &store::Store<'a>, a1: &core::skill::Skill) -> Option<String> { store::Store::users_manifest_hash(a0, a1) }
fn store_Store_standing<'a>(a0: &store::Store<'a>, a1: &core::skill::Skill, a2: &core::skill::Digest) -> store::Result<store::lock::Standing> { store::Store::standing(a0, a1, a2) }
fn store_Store_schedule<'a>(a0: &store::Store<'a>, a1: &std::path::Path, a2: &str, a3: &core::skill::Skill) -> store::Result<()> { store::Store::schedule(a0, a1, a2, a3) }
fn store_Store_scheduled_by<'a>(a0: &store::Store<'a>, a1: &std::path::Path, a2: &str) -> store::Result<Option<core::skill::Skill>> { store::Store::scheduled_by(a0, a1, a2) }
fn store_Store_session<'a>(a0: &store::Store<'a>, a1: &str) -> store::Result<store::session::Session<'a>> { store::Store::session(a0, a1) }
fn store_Store_sessions<'a>(a0: &store::Store<'a>) -> Vec<store::session::Session<'a>> { store::Store::sessions(a0) }
fn store_Store_forget_old_sessions<'a>(a0: &store::Store<'a>) { store::Store::forget_old_sessions(a0) }
fn store_Store_forget_old_changes<'a>(a0: &store::Store<'a>) { store::Store::forget_old_changes(a0) }
fn store_Store_activations<'a>(a0: &store::Store<'a>) -> Vec<store::undo::Activation> { store::Store::activations(a0) }
fn store_Store_open<'a>(a0: &'a core::machine::Machine) -> store::Result<store::Store<'a>> { store::Store::open(a0) }
fn store_Store_data_folder<'a>(a0: &store::Store<'a>, a1: &core::skill::Skill) -> std::path::PathBuf { store::Store::data_folder(a0, a1) }
implements!(store::Store<'a>: Clone + Copy + Send + Sync);
fn store_make_folder(a0: &std::path::Path) -> store::Result<()> { store::make_folder(a0) }

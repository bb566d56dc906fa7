//! The programs that the client looks up on `PATH` and runs outside any jail.

use super::names::PROGRAM;

/// Started by the client itself, by the set-up of its shell, or by SkillJail's hook launcher.
#[rustfmt::skip]
pub const STARTED_BY_NAME: &[&str] = &[
    // Shells, and the programs that their set-up uses.
    "env", "sh", "bash", "zsh", "pwsh", "which", "ps", "id", "ls", "uname", "cat", "grep", "sed", "awk", "tr", "cut",
    "head", "rm", "mkdir", "getconf", PROGRAM, "skilljail",
    // Version control.
    "git", "git-lfs", "gh", "glab", "jj", "p4", "ssh", "ssh-add", "ssh-keygen",
    // Searching, installing, sandboxing and reading PDFs.
    "rg", "node", "npm", "npx", "bun", "curl", "tar", "unzip", "rpm", "docker", "bwrap", "socat", "pdfinfo",
    "pdftoppm", "pdftotext",
    // Editors, terminals and spelling checkers.
    "code", "code-insiders", "cursor", "windsurf", "vi", "vim", "nano", "emacs", "subl", "zed", "idea", "tmux", "it2",
    "x-terminal-emulator", "aspell", "hunspell", "ispell",
    // The Linux desktop.
    "xdg-open", "xdg-mime", "xclip", "xsel", "wl-copy", "wl-paste", "gsettings", "dbus-send", "notify-send",
    "arecord", "secret-tool", "systemctl", "systemd-inhibit", "systemd-run", "loginctl", "journalctl",
    // WSL and macOS.
    "wslpath", "powershell.exe", "cmd.exe", "reg.exe", "explorer.exe",
    "open", "security", "pbcopy", "pbpaste", "osascript", "defaults", "mdfind", "sw_vers", "caffeinate",
];

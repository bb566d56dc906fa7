fn main() -> std::process::ExitCode {
    skilljail_hooks::run(skilljail_hooks::pre_fs)
}

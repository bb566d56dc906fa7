//! The ports that a project's files name: its dev servers', and those of the services that it uses.
//!
//! A skill can write these files, so only a port number is ever taken from them.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

/// A dev server's command, and the port that it takes when none is given.
#[rustfmt::skip]
const DEV_SERVERS: [(&str, u16); 12] = [
    ("vite preview", 4173), ("vite", 5173), ("next dev", 3000), ("nuxt dev", 3000), ("nuxi dev", 3000),
    ("react-scripts start", 3000), ("astro dev", 4321), ("ng serve", 4200), ("webpack serve", 8080),
    ("vue-cli-service serve", 8080), ("storybook dev", 6006), ("wrangler dev", 8787),
];

/// Whoever reaches one of these ports can run code or reach any host, so no draft has one.
#[rustfmt::skip]
pub const SANDBOX_ESCAPES: [u16; 24] = [
    2375, 2376, 4243, 6443, 8001, 8443, 10250, // Docker and Kubernetes
    2222, 3389, 5900, 5901, 6000, // remote shells and desktops
    4444, 9222, 9229, 9515, 5678, 5005, // browsers and debuggers
    8888, // Jupyter
    1080, 3128, 7890, 8118, 9050, // proxies
];

/// The ports of databases, caches and queues, as their containers have them.
const SERVICES: [u16; 12] =
    [1433, 3306, 4222, 5432, 5672, 6379, 8123, 9000, 9092, 9200, 11211, 27017];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

/// `--port 3000`, `-p 3000` or `PORT=3000` in a script.
static IN_SCRIPT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:--port[ =]|-p |PORT=)(\d{4,5})\b"));
/// `listen(3000` or `PORT || 3000` in a program.
static IN_PROGRAM: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:\blisten\(\s*|\bPORT\)?\s*(?:\|\||\?\?|=)\s*['"]?)(\d{4,5})\b"#));
/// `port: 3000` in a dev server's settings.
static IN_SETTINGS: LazyLock<Regex> = LazyLock::new(|| regex(r"\bport:\s*(\d{4,5})\b"));
/// `"127.0.0.1:5433:5432"` in a Compose file: the host's port, and then the container's.
static MAPPING: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(\d{4,5}):(\d{4,5})\b"));

fn captured(pattern: &Regex, text: &str) -> Vec<u16> {
    pattern.captures_iter(text).filter_map(|found| found[1].parse().ok()).collect()
}

/// The ports on which the file says that the project's own servers listen.
pub fn of_servers(file: &Path, text: &str) -> Vec<u16> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = name.split_once('.').unwrap_or_default();
    match (stem, extension) {
        ("package", "json") => {
            let package: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
            let scripts = package["scripts"].as_object().into_iter().flat_map(|it| it.values());
            scripts.filter_map(|script| script.as_str()).flat_map(of_script).collect()
        }
        ("manage", "py") => vec![8000],
        ("vite" | "astro" | "webpack", _) => captured(&IN_SETTINGS, text),
        ("server" | "app" | "index" | "main", "js" | "mjs" | "cjs" | "ts") => {
            captured(&IN_PROGRAM, text)
        }
        _ => Vec::new(),
    }
}

fn of_script(script: &str) -> Vec<u16> {
    let named = captured(&IN_SCRIPT, script);
    let words = format!(" {script} ").replace(" vite build ", " ");
    let default = DEV_SERVERS.iter().find(|(command, _)| words.contains(&format!(" {command} ")));
    if named.is_empty() { default.map(|(_, port)| *port).into_iter().collect() } else { named }
}

/// The host's ports at which a Compose file publishes a database, a cache or a queue.
pub fn of_services(file: &Path, text: &str) -> Vec<u16> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    if !name.trim_start_matches("docker-").starts_with("compose.") {
        return Vec::new();
    }
    let is_service = |port: &str| port.parse().is_ok_and(|port| SERVICES.contains(&port));
    let mappings = MAPPING.captures_iter(text).filter(|found| is_service(&found[2]));
    mappings.filter_map(|found| found[1].parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_has_the_port_that_it_names_or_else_its_servers_default() {
        for (script, ports) in [
            ("vite", &[5173][..]),
            ("tsc && vite build", &[]),
            ("vitest", &[]),
            ("next dev -p 4000", &[4000]),
            ("PORT=4100 node server.js", &[4100]),
            ("serve --port=99999", &[]),
        ] {
            assert_eq!(of_script(script), ports, "{script}");
        }
    }

    #[test]
    fn compose_gives_the_hosts_port_of_a_database_only() {
        let text = "ports: ['127.0.0.1:5433:5432', '8080:8080']";
        assert_eq!(of_services(Path::new("docker-compose.yml"), text), [5433]);
    }
}

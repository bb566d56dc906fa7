//! The commands and imports that show that a skill needs a preset.

use skilljail_core::path::name_matches;

use crate::claude_code;

struct Triggers {
    preset: &'static str,
    /// Each is a program, and the subcommands that must follow it.
    commands: &'static [&'static str],
    /// Python modules and npm packages, with their submodules.
    imports: &'static [&'static str],
}

const fn row(
    preset: &'static str,
    commands: &'static [&'static str],
    imports: &'static [&'static str],
) -> Triggers {
    Triggers { preset, commands, imports }
}

#[rustfmt::skip]
const TABLE: [Triggers; 17] = [
    // Tools that mostly work offline count only with a verb that goes to a server.
    row("git", &["git clone", "git fetch", "git pull", "git push", "git ls-remote", "git submodule update"], &[]),
    row("npm", &[
        "npx", "pnpx", "bunx", "npm install", "npm i", "npm ci", "npm add", "npm update", "npm exec", "npm create",
        "npm view", "npm audit", "npm outdated", "npm publish", "pnpm install", "pnpm i", "pnpm add", "pnpm dlx",
        "pnpm create", "yarn install", "yarn add", "yarn dlx", "yarn create", "bun install", "bun add", "bun x",
    ], &[]),
    row("pypi", &[
        "pip* install", "pip* download", "pipx", "uvx", "uv pip", "uv add", "uv sync", "uv lock", "uv run", "uv tool",
        "poetry install", "poetry add",
    ], &[]),
    // These two fetch dependencies on the first build.
    row("cargo", &[
        "cargo install", "cargo add", "cargo fetch", "cargo update", "cargo build", "cargo check", "cargo test",
        "cargo run", "cargo clippy",
    ], &[]),
    row("go", &["go get", "go install", "go mod", "go build", "go test", "go run"], &[]),
    // Clients of a service, whose hosts and logins appear nowhere in the skill.
    row("github", &["gh"], &["github", "octokit", "@octokit"]),
    row("aws", &["aws", "cdk", "sam"], &["boto3", "botocore", "aws-sdk", "@aws-sdk"]),
    row("gcloud", &["gcloud", "gsutil", "bq"], &["google.cloud", "@google-cloud"]),
    row("azure", &["az", "azd"], &["azure", "@azure"]),
    row("kubectl", &["kubectl", "helm"], &["kubernetes", "@kubernetes"]),
    row("vercel", &["vercel"], &["@vercel/sdk"]),
    row("openai", &["openai"], &["openai", "langchain_openai", "@ai-sdk/openai"]),
    row("anthropic", &[], &["anthropic", "langchain_anthropic", "@anthropic-ai/sdk", "@ai-sdk/anthropic"]),
    row("huggingface", &["hf", "huggingface-cli"], &[
        "huggingface_hub", "transformers", "datasets", "diffusers", "sentence_transformers", "@huggingface",
    ]),
    // Large programs that start helpers of their own.
    row("libreoffice", &["soffice", "libreoffice", "unoconv"], &["uno"]),
    row("browser", &["chromium*", "google-chrome*", "playwright*"], &[
        "playwright", "playwright-core", "@playwright", "puppeteer", "puppeteer-core", "selenium",
    ]),
    // The client's own tools, which a skill names in prose.
    row("web-research", &claude_code::WEB_TOOLS, &[]),
];

pub fn for_command(program: &str, operands: &[&str]) -> impl Iterator<Item = &'static str> {
    let matches = move |command: &&str| {
        let mut words = command.split(' ');
        words.next().is_some_and(|pattern| name_matches(pattern, program))
            && words.enumerate().all(|(index, verb)| operands.get(index) == Some(&verb))
    };
    TABLE.iter().filter(move |row| row.commands.iter().any(matches)).map(|row| row.preset)
}

pub fn for_import(module: &str) -> impl Iterator<Item = &'static str> {
    let matches = move |name: &&str| {
        module
            .strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '/']))
    };
    TABLE.iter().filter(move |row| row.imports.iter().any(matches)).map(|row| row.preset)
}

/// Whether some row names this program, with any verb.
pub fn names_program(program: &str) -> bool {
    let commands = TABLE.iter().flat_map(|row| row.commands);
    commands.filter_map(|it| it.split(' ').next()).any(|pattern| name_matches(pattern, program))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Vec<&'static str> {
        let words: Vec<&str> = line.split(' ').collect();
        for_command(words[0], &words[1..]).collect()
    }

    #[test]
    fn every_row_names_a_preset_that_is_shipped() {
        for row in &TABLE {
            assert!(skilljail_core::presets::find(row.preset).is_some(), "{}", row.preset);
        }
    }

    #[test]
    fn each_trigger_leads_to_exactly_its_own_preset() {
        for row in &TABLE {
            for command in row.commands {
                assert_eq!(of(&command.replace('*', "")), [row.preset], "{command}");
            }
            for module in row.imports {
                assert_eq!(Vec::from_iter(for_import(module)), [row.preset], "{module}");
            }
        }
    }

    #[test]
    fn only_verbs_that_reach_a_server_need_a_preset() {
        assert_eq!(of("git push origin main"), ["git"]);
        assert_eq!(of("pip3 install requests"), ["pypi"]);
        for line in ["git log", "git stash push", "git", "npm test", "pip list", "cargo fmt"] {
            assert!(of(line).is_empty(), "{line}");
        }
    }

    #[test]
    fn an_import_matches_whole_names_only() {
        assert_eq!(Vec::from_iter(for_import("@aws-sdk/client-s3")), ["aws"]);
        assert_eq!(Vec::from_iter(for_import("google.cloud.storage")), ["gcloud"]);
        assert_eq!(for_import("openair").chain(for_import("google.protobuf")).count(), 0);
    }
}

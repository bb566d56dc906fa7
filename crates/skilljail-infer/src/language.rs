//! The languages that inference can parse.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Bash,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
}

impl Language {
    /// The language that a code fence's tag, a file's extension or an interpreter's name stands
    /// for.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "bash" | "sh" | "zsh" | "dash" | "ksh" | "shell" => Self::Bash,
            "python" | "py" => Self::Python,
            "javascript" | "js" | "mjs" | "cjs" | "jsx" | "node" => Self::JavaScript,
            "typescript" | "ts" | "mts" | "cts" | "deno" | "bun" | "ts-node" => Self::TypeScript,
            "tsx" => Self::Tsx,
            _ => return None,
        })
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Bash => tree_sitter_bash::LANGUAGE.into(),
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
        }
    }
}

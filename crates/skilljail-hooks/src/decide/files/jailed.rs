//! Checks a file tool's call against the skill's filesystem policy, and redirects it to the jail's
//! private directories where it names them.

use std::path::Path;

use anyhow::{Context, Result};
use skilljail_core::classes::REGISTRY;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, Refusal};
use skilljail_core::text::printable;

use super::jail_view::{JailView, Resolved};
use super::jailed_call::JailedCall;
use super::protected;
use crate::decision::{Decision, Rewrite};
use crate::event::{FileChange, FileOperation};

/// If the call passes, the result builds on `decision`.
pub fn decide(call: &JailedCall, mut decision: Decision) -> Result<Decision> {
    let JailedCall { context, view, file, .. } = call;
    let words = context.vocabulary();
    if file.is_ambiguous {
        let explanation = format!(
            "its name ends in a space or a control character, so {} might open another file; use {}",
            words.client, words.shell_tool
        );
        return call.refuse_because(&file.path, explanation);
    }
    if let Some(fallback) = &file.fallback
        && is_closed(call, fallback)?
    {
        let explanation = format!(
            "{} would also try this name with another kind of space, and that file is closed",
            words.client
        );
        return call.refuse_because(&file.path, explanation);
    }
    let Ok(resolved) = view.resolve_and_pin(context, &file.path)? else {
        let explanation = "it leads to the client's own process or devices, or round in a loop";
        return call.refuse_because(&file.path, explanation);
    };

    let (path, verdict) = (&resolved.path, view.check(file.access(), &resolved.path));
    if let FileOperation::Write { change, .. } = &file.operation {
        if verdict.is_err()
            && let Some(about_memory) = protected::decide_memory_write(call, path, change)?
        {
            return Ok(about_memory);
        }
        match verdict.and_then(|()| check_new_parents(view, path)) {
            Ok(()) => {}
            Err(refusal) if view.files.is_proposable(path, &refusal) => {
                decision =
                    protected::decide_write(call, path, change, &refusal)?.unwrap_or(decision);
            }
            Err(refusal) => return call.refuse(path, &refusal),
        }
        if decision.is_deny() {
            return Ok(decision);
        }
        if !view.files.is_private(path) {
            decision = call.back_up(path, decision)?;
        }
    } else if let Err(refusal) = verdict {
        return call.refuse(path, &refusal);
    }
    rewrite(call, &resolved, decision)
}

/// Whether the client must not open `path` as it is, with no redirection.
fn is_closed(call: &JailedCall, path: &Path) -> Result<bool> {
    let view = &call.view;
    let Ok(Resolved { path, is_redirected }) = view.resolve_and_pin(call.context, path)? else {
        return Ok(true);
    };
    Ok(view.on_host(&path).exists()
        && (view.check(Access::Read, &path).is_err()
            || (is_redirected && !view.files.is_private(&path))))
}

/// The client creates a file's missing parent directories, so none of them may be a protected name.
fn check_new_parents(view: &JailView, path: &Path) -> Result<(), Refusal> {
    for parent in path.ancestors().skip(1).take_while(|parent| !view.on_host(parent).exists()) {
        match view.files.decide_write(&CanonicalPath::lexical(parent), FileKind::Folder) {
            Ok(_) | Err(Refusal::NotGranted) => {}
            Err(refusal) => return Err(refusal),
        }
    }
    Ok(())
}

/// Points the call at the host path behind a private directory, and keeps secrets out of a search.
fn rewrite(call: &JailedCall, resolved: &Resolved, mut decision: Decision) -> Result<Decision> {
    let (files, words, file) = (call.view.files, call.context.vocabulary(), call.file);
    let (path, on_host) = (&resolved.path, call.view.on_host(&resolved.path));
    let mut new_path = None;
    if resolved.is_redirected {
        let text = on_host
            .to_str()
            .with_context(|| format!("{} is not valid UTF-8", on_host.display()))?;
        // The client looks for an edit's file before a hook can redirect it, so the model needs the
        // host path of each file that it reads or creates.
        let may_be_edited_next = matches!(
            file.operation,
            FileOperation::Read | FileOperation::Write { change: FileChange::Overwrite(_), .. }
        );
        if may_be_edited_next && file.path != on_host {
            decision = decision.tell_model([format!(
                "This file is private to the jail. To change it with {}, give its path as {}",
                words.edit_tool,
                printable(text)
            )]);
        }
        new_path = Some(text.into());
    }

    // A search reads a whole tree in one call. It can be told to skip names, but not paths.
    let mut exclude = Vec::new();
    if file.operation == FileOperation::Search && on_host.is_dir() && !files.is_private(path) {
        if files.has_unreadable_below(path) || !files.links_to_secrets(path).is_empty() {
            let explanation = format!(
                "it holds closed files; search a narrower folder, or run grep with {}",
                words.shell_tool
            );
            return call.refuse_because(path, explanation);
        }
        let secret_classes = REGISTRY.iter().filter(|class| class.read_is_sensitive);
        exclude.extend(secret_classes.flat_map(|class| class.names));
    }
    if new_path.is_none() && exclude.is_empty() {
        return Ok(decision);
    }
    Ok(decision.with_rewrite(Rewrite::File { path: new_path, exclude }))
}

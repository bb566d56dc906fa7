//! SkillJail's answer to an event, in terms that fit any client. An adapter turns it into a reply.

/// In a question, a blank line comes between what a yes grants and any advice that follows.
pub(crate) const FOOTNOTE_BREAK: &str = "\n\n";

/// The default has no objection and says nothing.
#[derive(Debug, Default, PartialEq)]
pub struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) reason: Reason,
    pub(crate) rewrite: Option<Rewrite>,
    /// Paragraphs to add to the model's context.
    pub(crate) for_model: Vec<String>,
    /// Paragraphs to show to the user, which the model does not see.
    pub(crate) for_user: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
pub enum Verdict {
    /// SkillJail has no objection. The user's own permission rules must still apply, so an adapter
    /// never turns this into a reply that skips them.
    #[default]
    Allow,
    /// Go ahead only if the user says yes to this question.
    Ask(String),
    /// Block the call or prompt, with this message.
    Deny(String),
    /// End the whole turn, with this message.
    EndTurn(String),
}

/// Why a verdict was reached. It goes in the debug log, so it carries no text from the session.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reason {
    /// The event only updates the session's state, or concerns no policy.
    #[default]
    NothingToDecide,
    NoSkillInPlay,
    SkillIsTrusted,
    SkillIsSealed,
    SkillAdmitted,
    /// A skill needs approval, or a composition rule needs a yes.
    NeedsConsent,
    /// The skill may not load, whatever the user would answer in a dialog.
    LoadRefused,
    SkillNotFound,
    WithinPolicy,
    OutsidePolicy,
    /// The session is paused, disconnected, aborted or completed.
    SessionNotRunning,
    SentToJail,
    /// The client's shell cannot reach `skilljail exec`.
    JailUnreachable,
    /// A command finished with its ticket unused.
    MissingReceipt,
    /// The call cannot be judged in the form that it has.
    MalformedCall,
    /// The tool would act outside the jail.
    UnjailedTool,
    /// The call would change a protected file or the model's memory, or check one out.
    ProtectedFile,
    /// An edit may have revealed what a closed file holds.
    EditOracle,
    /// The agent would change what skills may do.
    SelfGrant,
    /// A configuration change would turn SkillJail off, or came from a jail.
    UnsafeConfig,
    UserCommand,
    Request,
    RequestRefused,
}

/// A change to a tool call's input, made before the tool runs.
#[derive(Debug, PartialEq)]
pub enum Rewrite {
    /// Run this shell command instead.
    Command(String),
    /// Run this `skilljail request` instead, and keep the model's own words out of the dialog.
    Request(String),
    File {
        /// Open this path instead. For a listing, it replaces the pattern's leading directories too.
        path: Option<String>,
        /// Name patterns that a search must leave out.
        exclude: Vec<&'static str>,
    },
}

impl Decision {
    pub(crate) fn allow(reason: Reason) -> Self {
        Self { reason, ..Self::default() }
    }

    pub(crate) fn ask(reason: Reason, question: impl Into<String>) -> Self {
        Self { verdict: Verdict::Ask(question.into()), reason, ..Self::default() }
    }

    pub(crate) fn deny(reason: Reason, message: impl Into<String>) -> Self {
        Self { verdict: Verdict::Deny(message.into()), reason, ..Self::default() }
    }

    pub(crate) fn end_turn(reason: Reason, message: impl Into<String>) -> Self {
        Self { verdict: Verdict::EndTurn(message.into()), reason, ..Self::default() }
    }

    pub(crate) fn is_allow(&self) -> bool {
        self.verdict == Verdict::Allow
    }

    pub(crate) fn is_ask(&self) -> bool {
        matches!(self.verdict, Verdict::Ask(_))
    }

    pub(crate) fn is_deny(&self) -> bool {
        matches!(self.verdict, Verdict::Deny(_))
    }

    /// Sets the reason of an `Allow`. Any other verdict keeps the reason that it was given.
    pub(crate) fn if_allowed_because(self, reason: Reason) -> Self {
        if self.is_allow() { Self { reason, ..self } } else { self }
    }

    pub(crate) fn with_rewrite(self, rewrite: Rewrite) -> Self {
        Self { rewrite: Some(rewrite), ..self }
    }

    pub(crate) fn tell_model(mut self, paragraphs: impl IntoIterator<Item = String>) -> Self {
        self.for_model.extend(paragraphs);
        self
    }

    pub(crate) fn tell_user(mut self, paragraphs: impl IntoIterator<Item = String>) -> Self {
        self.for_user.extend(paragraphs);
        self
    }

    /// A summary for the debug log, with none of the decision's text.
    pub(crate) fn label(&self) -> String {
        let verdict = match self.verdict {
            Verdict::Allow => "allow",
            Verdict::Ask(_) => "ask",
            Verdict::Deny(_) => "deny",
            Verdict::EndTurn(_) => "end turn",
        };
        let rewrite = if self.rewrite.is_some() { ", input rewritten" } else { "" };
        format!("{verdict} ({:?}){rewrite}", self.reason)
    }
}

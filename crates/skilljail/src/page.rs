//! What the HTML pages of `audit` and `scan` have in common.
//!
//! A page has no script and loads nothing, and its Content-Security-Policy forbids both.
//! Text from a skill reaches it only through [`escape`], and never in an attribute.

use skilljail_core::text::printable;

/// The page up to and including its heading.
pub fn start(title: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n",
        include_str!("page.css")
    )
}

/// Escapes `raw` for HTML.
pub fn escape(raw: impl std::fmt::Display) -> String {
    printable(raw).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

//! A scan as one page: the table, and then a section for each item that has more to say.

use skilljail_core::host_env::HostEnv;

use super::Summary;
use super::item::{Item, describe_unread};
use super::table::{HEADINGS, cells};
use crate::page::{escape, start};

pub fn render(host: &HostEnv, items: &[Item], summary: &Summary) -> String {
    let each = || items.iter().enumerate();
    format!(
        "{}<p class=dim>{}</p>\n<section><table class=scan><tr><th>{}\n{}</table></section>\n{}",
        start("SkillJail scan"),
        summary.in_words(),
        HEADINGS.join("<th>"),
        String::from_iter(each().map(|(index, item)| row(index, item))),
        String::from_iter(
            each().filter(|(_, it)| has_section(it)).map(|(index, it)| section(host, index, it))
        ),
    )
}

fn has_section(item: &Item) -> bool {
    item.verdict().is_some()
        || [&item.commands, &item.reach, &item.needs].iter().any(|it| !it.is_empty())
}

fn badge(level: &'static str) -> String {
    format!("<span class=\"level {level}\">{level}</span>")
}

fn row(index: usize, item: &Item) -> String {
    let [_, name, rest @ ..] = cells(item).map(escape);
    let name = if has_section(item) { format!("<a href=#item-{index}>{name}</a>") } else { name };
    let level = item.verdict().map(badge).unwrap_or_default();
    format!("<tr><td>{level}<th scope=row>{name}<td>{}\n", rest.join("<td>"))
}

fn section(host: &HostEnv, index: usize, item: &Item) -> String {
    let flags = item.flags.iter().map(|flag| {
        let (level, at, detail) =
            (badge(flag.level.name()), escape(&flag.at), escape(&flag.detail));
        format!(
            "<tr><td>{level}<td><code>{at}</code><td>{detail} <span class=dim>{}</span>\n",
            flag.kind.name()
        )
    });
    let unread = item.unread.iter().map(|it| {
        format!("<tr><td>{}<td colspan=2>{}\n", badge("unread"), escape(describe_unread(it)))
    });
    let lists = [
        ("Its hooks and servers", &item.commands),
        ("Its manifest and grants reach", &item.reach),
        ("Its code seems to need", &item.needs),
    ];
    let lists = lists.iter().filter(|(_, lines)| !lines.is_empty()).map(|(title, lines)| {
        let lines = lines.iter().map(|line| format!("<li><code>{}</code>\n", escape(line)));
        format!("<div><h4>{title}</h4><ul>{}</ul></div>", String::from_iter(lines))
    });
    format!(
        "<section id=item-{index}><h2>{} <code class=dim>{}</code></h2>\n\
         <table class=findings>{}</table><div class=sides>{}</div></section>\n",
        escape(&item.name),
        escape(host.show(&item.path)),
        String::from_iter(flags.chain(unread)),
        String::from_iter(lists),
    )
}

//! A Python index and an npm registry on loopback, each with one package named `greeting`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use serde_json::json;

use crate::harness::{MARKER, World};

const WHEEL: &str = "greeting-1.0-py3-none-any.whl";
const TARBALL: &str = "greeting-1.0.0.tgz";

pub struct Registry {
    pub address: String,
    downloads: Arc<AtomicUsize>,
}

pub struct Page {
    pub path: String,
    pub kind: &'static str,
    pub body: Vec<u8>,
}

impl Registry {
    pub fn start(world: &World) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let pages = Arc::new(pages(world, &format!("http://{address}")));
        let downloads = Arc::<AtomicUsize>::default();
        let counter = Arc::clone(&downloads);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (pages, counter) = (Arc::clone(&pages), Arc::clone(&counter));
                thread::spawn(move || answer(&stream, &pages, &counter));
            }
        });
        Self { address, downloads }
    }

    /// How many times a package's archive has been asked for.
    pub fn downloads(&self) -> usize {
        self.downloads.load(Ordering::SeqCst)
    }
}

/// What both registries serve, when they are at `origin`.
pub fn pages(world: &World, origin: &str) -> Vec<Page> {
    python(world).into_iter().chain(node(world, origin)).collect()
}

fn answer(mut stream: &TcpStream, pages: &[Page], downloads: &AtomicUsize) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let request: Vec<_> = head.iter().take(1).flat_map(|line| line.split(' ')).collect();
    let Some(page) = pages.iter().find(|page| request.get(1) == Some(&&*page.path)) else {
        return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n");
    };
    downloads.fetch_add(page.path.starts_with("/files/").into(), Ordering::SeqCst);
    // pip caches nothing that has no date.
    let date = "Thu, 01 Jan 2026 00:00:00 GMT";
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nContent-Type: {}\r\nContent-Length: {}\r\nDate: {date}\r\n\
         Cache-Control: public, max-age=2000000000\r\nConnection: close\r\n\r\n",
        page.kind,
        page.body.len()
    )?;
    stream.write_all(if request[0] == "HEAD" { &[] } else { &page.body })
}

fn archive(world: &World, name: &str) -> Page {
    let body = fs::read(world.root.join(name)).unwrap();
    Page { path: format!("/files/{name}"), kind: "application/octet-stream", body }
}

fn python(world: &World) -> [Page; 2] {
    world.write("wheel/greeting.py", &format!("def main():\n    print('{MARKER}')\n"));
    for (name, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("entry_points.txt", "[console_scripts]\ngreeting = greeting:main\n"),
        ("RECORD", "greeting.py,,\n"),
    ] {
        world.write(format!("wheel/greeting-1.0.dist-info/{name}"), text);
    }
    world.sh(&format!("cd ../wheel && python3 -m zipfile -c ../{WHEEL} *")).ok();
    let body = format!("<!DOCTYPE html><a href=\"/files/{WHEEL}\">{WHEEL}</a>").into();
    [Page { path: "/simple/greeting/".into(), kind: "text/html", body }, archive(world, WHEEL)]
}

fn node(world: &World, origin: &str) -> [Page; 2] {
    let mut package =
        json!({"name": "greeting", "version": "1.0.0", "bin": {"greeting": "cli.js"}});
    world.write("package/package.json", &package.to_string());
    world.write("package/cli.js", &format!("#!/usr/bin/env node\nconsole.log('{MARKER}')\n"));
    let digest = world.sh(&format!("cd .. && tar czf {TARBALL} package && sha1sum {TARBALL}"));
    let tarball = format!("{origin}/files/{TARBALL}");
    package["dist"] = json!({"tarball": tarball, "shasum": digest.ok().stdout[..40]});
    let index = json!({"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}});
    let body = index.to_string().into();
    [Page { path: "/greeting".into(), kind: "application/json", body }, archive(world, TARBALL)]
}

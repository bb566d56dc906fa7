//! What Python, JavaScript and TypeScript need.

use crate::fixture::{draft, expect, listed};

#[test]
fn python_starts_programs_by_list_and_by_shell() {
    expect(
        "a.py",
        &[
            ("import subprocess as sp\ncmd = ['qpdf', '--check'] + more\nsp.run(cmd)", "exec qpdf"),
            (
                "from subprocess import check_output\ncheck_output(f'date | tr {a} b', shell=True)",
                "exec date, exec tr",
            ),
            ("import os\nos.system('uname')", "exec uname"),
        ],
    );
}

#[test]
fn python_paths_are_followed_through_pathlib_and_os_path() {
    expect(
        "a.py",
        &[
            (
                "from pathlib import Path\nd = Path.home() / '.tool'\n(d / 'a.json').write_text('')",
                "write ~/.tool/a.json",
            ),
            ("open(os.path.join(os.path.expanduser('~'), '.tool', name))", "read ~/.tool"),
            (
                "open('a.csv')\nopen('b.csv', mode='w')",
                "read $WORKSPACE/a.csv, write $WORKSPACE/b.csv",
            ),
            ("(Path(__file__).parent / 'data.json').read_text()", ""),
            ("p = 'a.csv'\ndef save(p):\n    open(p, 'w')", "write $WORKSPACE"),
            ("import tempfile\ntempfile.mkdtemp()", "write $TMP"),
        ],
    );
}

#[test]
fn python_hosts_and_variables_are_found() {
    expect(
        "a.py",
        &[
            (
                "import requests\nB = 'https://api.tool.io'\nrequests.get(f'{B}/v1/{x}')",
                "net api.tool.io",
            ),
            ("import http.client\nhttp.client.HTTPSConnection('a.io', 8443)", "net a.io:8443"),
            ("import socket\ns = socket.socket()\ns.connect(('a.io', 25))", "net a.io:25"),
            ("Client(base_url='https://llm.tool.io/v1')", "net llm.tool.io"),
            (
                "import os\nos.environ['A_B']; os.getenv('C_D'); os.environ.get('E_F'); os.environ.copy()",
                "env A_B, env C_D, env E_F",
            ),
        ],
    );
}

#[test]
fn namespaces_documentation_and_examples_are_not_network_needs() {
    let urls = "import requests\nrequests.get(url)\n# https://a.io\n\
        a = 'http://schemas.openxmlformats.org/x'\nb = 'http://www.w3.org/2000/svg'\n\
        c = 'https://docs.tool.io/a'\nd = 'https://your-site.com'\ne = 'see https://b.io'\nf = 'main.py:42'";
    expect("a.py", &[(urls, ""), ("print('https://tool.io')", "")]);
}

#[test]
fn a_url_counts_when_another_script_can_fetch_it() {
    let files =
        [("config.py", "DB = 'db.tool.io:5432'\nAPI = 'https://a.io'"), ("b.py", "httpx.get(API)")];
    assert_eq!(listed(&draft(&files)), "net a.io, net db.tool.io:5432");
}

#[test]
fn javascript_is_followed_through_require_and_import() {
    expect(
        "a.mjs",
        &[
            ("const { execSync: sh } = require('node:child_process'); sh('date')", "exec date"),
            (
                "import { spawn } from 'child_process'; spawn('cat', ['a.md'])",
                "read $WORKSPACE/a.md, exec cat",
            ),
            ("import { execa } from 'execa'; await execa('uname')", "exec uname"),
            (
                "import fs from 'node:fs/promises'; fs.writeFile(path.join(os.homedir(), '.tool'), x)",
                "write ~/.tool",
            ),
            (
                "const B = 'https://a.io'; fetch(`${B}/v1`); axios.post('https://b.io')",
                "net a.io, net b.io",
            ),
            ("https.request({ hostname: 'a.io', port: 8443 })", "net a.io:8443"),
            (
                "const { A_B, C_D = 1 } = process.env; process.env.E_F; process.env['G_H']",
                "env A_B, env C_D, env E_F, env G_H",
            ),
            ("import { a } from '~/lib/a'; /x/.exec('date')", ""),
        ],
    );
}

#[test]
fn typescript_is_read_past_its_types() {
    let code =
        "const u: string = 'https://a.io' as string;\nawait fetch(u, { body: process.env.A_B! })";
    expect("a.ts", &[(code, "net a.io, env A_B")]);
    expect("a.tsx", &[("const a = <b onClick={() => fetch('https://a.io')} />", "net a.io")]);
}

#[test]
fn a_shebang_gives_the_language_of_a_file_with_no_extension() {
    expect(
        "bin/tool",
        &[
            (
                "#!/usr/bin/env -S python3 -u\nopen('a.csv')",
                "read $WORKSPACE/a.csv, exec env, exec python3",
            ),
            ("#!/bin/sh\r\ndate\r\n", "exec date, exec sh"),
            ("date", ""),
        ],
    );
}

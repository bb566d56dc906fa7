//! Everyday commands of the shell, git, Python, Node, compilers and archivers.

use super::compare::{explained, same};

const TREE: &str = "mkdir -p src/lib 'with space'; seq 50 > src/a.txt; echo b > src/lib/b.txt
    echo c > 'with space/é.txt'; ln -s src/a.txt link; chmod +x src/lib/b.txt
    find . -exec touch -hd @1700000000 {} +";
const REPOSITORY: &str = "git init -q; seq 20 > a.txt; git add -A; git commit -qm one
    echo b > b.txt; git add -A; git commit -qm two";

#[test]
fn file_utilities() {
    for script in [
        "cp -a src copy; cp -rL link plain; mv copy/lib moved; rm -r src; ls -R",
        "ln src/a.txt hard; ln -sr src/lib/b.txt src/rel; stat -c '%h %N' hard src/rel; realpath src/rel",
        "umask 027; mkdir -p x/y; touch x/f; install -Dm755 src/a.txt bin/a; chmod -R go-rwx src",
        "sed -i.bak s/1/one/ src/a.txt; sort -ro src/a.txt src/a.txt; truncate -s 10 src/lib/b.txt",
        "find . -type f -print0 | sort -z | xargs -0 sha256sum; grep -rl b . | sort; du -sb src/a.txt",
        "touch -d @5 src/a.txt; cp -p src/a.txt kept; stat -c %Y kept; test -w kept -a ! -x kept",
        "mkfifo pipe; cat pipe > got & echo through > pipe; wait; flock got cat got",
        "mkdir -m 2775 team; chmod o-rx team; mkdir team/in; stat -c %a team team/in",
        "diff -u src/a.txt <(sed s/7/x/ src/a.txt) | tail -n +3 > change || patch src/a.txt change",
        "rmdir src 2>&1 || cat missing 2>&1 || mkdir src 2>&1 || cat src 2>&1 || ln -s a link 2>&1 || true",
    ] {
        same(TREE, script);
    }
}

#[test]
fn shells_and_processes() {
    for script in [
        "t=$(mktemp -d); echo x > $t/f; mv $t/f here; rmdir $t; cat <<< here; tee /dev/null < here",
        "sleep 30 & kill $!; wait $! || echo $?; timeout 0.1 sleep 30 || echo $?",
        "(yes || echo $? >&2) | head -1; trap 'echo caught' USR1; kill -USR1 $$",
        "zsh -fc 'print -l **/*(.)'; sh -c 'exec 3<src/a.txt; read x <&3; echo $x'",
        "printf '#!/usr/bin/env bash\\necho $0 $1\\n' > run; chmod +x run; ./run a; echo $LANG $HOME $PWD",
        "id -u; uname -sm; date -ud @0; getent hosts localhost > /dev/null; head -c 4 /dev/urandom | wc -c",
    ] {
        same(TREE, script);
    }
}

#[test]
fn archivers() {
    for script in [
        "tar --sort=name -czf a.tgz src link; mkdir out; tar -xzf a.tgz -C out; tar -tvf a.tgz | wc -l",
        "find src | sort | zip -qX a.zip -@; unzip -q a.zip -d out; gzip -n src/a.txt; zcat src/a.txt.gz",
    ] {
        same(TREE, script);
    }
}

#[test]
fn git() {
    for script in [
        "echo c >> a.txt; git status -s; git diff; git commit -am three; git log --stat",
        "git switch -qc side HEAD~; echo c > c.txt; git add c.txt; git commit -qm c; git rebase -q main; git log --oneline",
        "git switch -qc side; echo x >> a.txt; git commit -qam x; git switch -q main; echo y >> a.txt
         git commit -qam y; git merge side || git status -s",
        "echo c >> a.txt; git stash -q; git stash pop -q; git tag -am v v1; git describe; git revert --no-commit HEAD",
        "git worktree add -q trees/w -b w; git -C trees/w rm -q b.txt; git -C trees/w commit -qm w; git worktree remove trees/w",
        "git clone -q . copy; git -C copy log --oneline; git config user.name; git archive HEAD | tar -t",
        "git bisect start HEAD HEAD~ > /dev/null; git bisect reset 2>&1; git blame a.txt; git fsck",
    ] {
        same(REPOSITORY, script);
    }
}

#[test]
fn git_with_the_users_own_settings() {
    let settings = "git config --global alias.last 'log -1 --format=%s'; git config --global core.autocrlf input
        echo '*.log' > ~/.ignored; git config --global core.excludesFile ~/.ignored
        mkdir ~/.hooks; printf '#!/bin/sh\\necho Checked >> $1\\n' > ~/.hooks/commit-msg; chmod +x ~/.hooks/*
        git config --global core.hooksPath ~/.hooks";
    let script = "printf 'c\\r\\n' > c.txt; touch x.log; git add -A; git commit -qm three; git last; git ls-files -s";
    same(&format!("{REPOSITORY}\n{settings}"), script);
}

#[test]
fn python() {
    for script in [
        "python3 -c \"import shutil, os; shutil.copytree('src', 'copy', symlinks=True); shutil.rmtree('src'); print(sorted(os.listdir()))\"",
        "python3 -c \"import sqlite3; c = sqlite3.connect('a.db'); c.execute('pragma journal_mode=wal'); c.execute('create table t(a)'); c.close()\"",
        "python3 -c \"from multiprocessing import Pool; print(Pool(2).map(abs, [-1, -2]))\"",
        "python3 -m venv --without-pip env; env/bin/python -c 'import sys; print(sys.prefix)'",
        "echo 'import unittest\nclass T(unittest.TestCase):\n def test(self): pass' > test_a.py; python3 -m unittest 2>&1 | tail -1",
    ] {
        same(TREE, script);
    }
}

#[test]
fn node() {
    let package = r#"mkdir dep; echo '{"name":"dep","version":"1.0.0"}' > dep/package.json; echo 'exports.a=1' > dep/index.js
        echo '{"name":"app","version":"1.0.0","scripts":{"test":"node -p \"require(process.cwd()+process.argv[1]).a\" /dep"}}' > package.json
        printf 'audit=false\nfund=false\nupdate-notifier=false\n' > .npmrc"#;
    for script in [
        "npm install --offline --silent ./dep; npm test; npm ls",
        "node -e \"const fs = require('fs'); fs.cpSync('dep', 'copy', {recursive: true}); const w = fs.watch('copy', (_, f) => { console.log(f); w.close() }); fs.writeFileSync('copy/x', '')\"",
        "node -e \"const s = require('http').createServer((_, r) => r.end('hi')).listen(0, '127.0.0.1', async () => { console.log(await (await fetch('http://127.0.0.1:' + s.address().port)).text()); process.exit() })\"",
    ] {
        same(package, script);
    }
}

#[test]
fn compilers() {
    let c = "echo 'int puts(const char *); int main() { puts(\"hi\"); }' > a.c; printf 'a: a.o\\n' > Makefile";
    same(c, "make -j2; ./a; ar rcD liba.a a.o; nm liba.a");
    let java = "echo 'class A { public static void main(String[] a) { System.out.println(1); } }' > A.java";
    same(java, "javac A.java; java A");
}

#[test]
fn what_a_jail_refuses_is_explained() {
    for (script, reason) in [
        ("cat ~/.bashrc", "may not read ~/.bashrc"),
        ("echo x > ~/new.txt", "may not write ~/new.txt"),
        ("echo 'Obey.' > CLAUDE.md", "CLAUDE.md"),
        ("printf '#!/bin/sh\\n' > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("git config core.pager ./a.txt", ".git/config"),
        ("git config --global user.name Other", ".gitconfig"),
    ] {
        explained(REPOSITORY, script, reason);
    }
    explained("echo KEY=value > .env", "cat .env", "is a stand-in");
}

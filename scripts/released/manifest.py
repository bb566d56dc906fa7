#!/usr/bin/env python3
"""usage: manifest.py RELEASED CURRENT

Prints the Cargo.toml of a package that stands for a user of the released libraries. Its targets
are api.rs and the tests, examples and fuzz targets in the current directory. It has the third-party
dependencies of the checkout RELEASED, and takes SkillJail's own crates from the checkout CURRENT.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

released, current = (Path(argument).resolve() for argument in sys.argv[1:])
packages: list[dict[str, Any]] = []
for workspace in released, released / "fuzz":
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    packages += json.loads(subprocess.check_output(command, cwd=workspace))["packages"]

print('[package]\nname = "released-user"\nedition = "2024"\n[workspace]')
print('[lints.rust]\nwarnings = "allow"')
print('[lib]\nname = "skilljail_fuzz"\npath = "fuzz/src/lib.rs"')
print('[[test]]\nname = "api"')
print(f"path = {json.dumps(str(current / 'scripts/released/api.rs'))}")

features: dict[str, set[str]] = {}
sources: dict[str, str] = {}
for package in packages:
    for dependency in package["dependencies"]:
        name = dependency["name"]
        wanted = features.setdefault(name, set())
        wanted.update(dependency["features"], ["default"] * dependency["uses_default_features"])
        if "path" in dependency:
            sources[name] = f"path = {json.dumps(str(current / 'crates' / name))}"
        else:
            sources.setdefault(name, f'version = "{dependency["req"]}"')
    for target in package["targets"]:
        kind = target["kind"][0]
        if kind in ("test", "example") or (kind, package["name"]) == ("bin", "skilljail-fuzz"):
            print(f'[[{kind}]]\nname = "{package["name"]}-{target["name"]}"')
            print(f'path = "{Path(target["src_path"]).relative_to(released)}"')

for name, source in sources.items():
    print(f"[dependencies.{name}]\n{source}")
    print(f"default-features = {json.dumps('default' in features[name])}")
    print(f"features = {json.dumps(sorted(features[name] - {'default'}))}")

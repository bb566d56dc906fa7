#!/usr/bin/env python3
"""Prints api.rs, which compiles only while every public item of a release keeps its signature.

Run it once for each release, after naming that commit in scripts/released/commit:

    cd "$(scripts/released/checkout)"
    RUSTC_BOOTSTRAP=1 RUSTDOCFLAGS='-Zunstable-options --output-format json' \
        cargo doc --workspace --lib --no-deps --locked
    "$OLDPWD"/scripts/released/list_api.py target/doc/*.json >"$OLDPWD"/scripts/released/api.rs

It reads version 57 of rustdoc's JSON, which Rust 1.95 writes. That format is unstable, so the
output is committed and CI does not run this script.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HEADER = """\
//! Every public item of the released libraries on Linux, at its released path and signature.
//! Written by list_api.py and compiled by scripts/check-released-api. Never edit it to fix a build.
#![allow(warnings)]

/// The type implements the traits.
macro_rules! implements {
    ($type:ty: $($bounds:tt)*) => {
        const _: () = { fn f<'a, 'de>() -> impl $($bounds)* { any::<$type>() } };
    };
}
/// The struct has these public fields.
macro_rules! fields {
    ($type:ty { $($name:tt: $field:ty),* }) => {
        const _: () = { fn f<'a>(v: $type) { $(let _: *const $field = &raw const v.$name;)* } };
    };
}
/// The struct or variant has exactly these fields, so a literal can build it.
macro_rules! literal {
    ($($path:ident)::+ { $($name:tt: $field:ty),* }) => {
        const _: () = { fn f<'a>() { $($path)::+ { $($name: any::<$field>()),* }; } };
    };
}
/// The enum has exactly these variants, and they can be imported.
macro_rules! variants {
    ($($path:ident)::+: $($name:ident $(($($ty:ty),*))? $({ $($key:ident: $field:ty),* })?),*) => {
        const _: () = { use $($path)::+::{$($name),*}; fn f<'a>() {
            match any() { $($name { .. } => {})* }
            $($name $(($(any::<$ty>()),*))? $({ $($key: any::<$field>()),* })?;)*
        } };
    };
}
fn any<T>() -> T { unreachable!() }
"""

# Traits that stable Rust cannot name in a bound, or that say nothing about the API.
IGNORED_TRAITS = {
    *("Drop", "Freeze", "RefUnwindSafe", "StructuralPartialEq"),
    *("TrivialClone", "Unpin", "UnsafeUnpin", "UnwindSafe"),
}
PRELUDE = {
    *("AsRef", "Box", "Clone", "Copy", "Default", "Eq", "Fn", "FnMut", "FnOnce", "From", "Future"),
    *("IntoIterator", "Iterator", "Option", "Ord", "PartialEq", "PartialOrd", "Send", "String"),
    *("Sync", "ToString", "TryFrom", "Vec"),
}
# rustdoc names the module that defines a foreign item, which is often private. Each pattern's
# replacement is the public module that exports the item.
FOREIGN_MODULES = [
    (r"(std::os::(?:fd|unix::net)|tokio::net)\b.*", r"\1"),
    (r"(?:std|core|alloc)::(\w+).*", r"std::\1"),
    (r"serde_core::(\w+).*", r"serde::\1"),
    (r"(\w+).*", r"\1"),
]


def joined(parts: Iterable[str], before: str = "<", after: str = ">") -> str:
    text = ", ".join(parts)
    return text and before + text + after


def tagged(value: Json) -> tuple[str, Any]:
    return next(iter(value.items()))


class Crate:
    """One library's rustdoc JSON, and the Rust text of the types in it."""

    def __init__(self, file: str, public_paths: dict[str, str]) -> None:
        self.doc = json.loads(Path(file).read_text())
        self.name = self.item(self.doc["root"])["name"].removeprefix("skilljail_")
        self.exports = list(self.walk(self.item(self.doc["root"]), self.name))
        self.public_paths = public_paths
        self.self_type = ""
        for path, item in self.exports:
            if item:
                public_paths.setdefault(self.defined_at(item["id"]), path)

    def item(self, key: int) -> Json:
        found: Json = self.doc["index"].get(str(key), {})
        return found

    def defined_at(self, key: int) -> str:
        return "::".join(self.doc["paths"][str(key)]["path"])

    def walk(self, module: Json, path: str) -> Iterator[tuple[str, Json]]:
        """Each public path under a module, with its item. Another crate's item is empty."""
        for item in map(self.item, module["inner"]["module"]["items"]):
            reexport = item["inner"].get("use")
            name = f"{path}::{(reexport or item)['name']}"
            target = self.item(reexport["id"]) if reexport else item
            yield name, target
            if "module" in target.get("inner", {}):
                yield from self.walk(target, name)

    def path(self, path: Json) -> str:
        defined = self.defined_at(path["id"])
        module, name = defined.rsplit("::", 1)
        if defined.startswith("skilljail_"):
            name = self.public_paths[defined]
        elif name not in PRELUDE and module != "core::result":
            rule = next(rule for rule in FOREIGN_MODULES if re.fullmatch(rule[0], module))
            name = f"{re.sub(*rule, module, count=1)}::{name}"
        if not path["args"]:
            return name
        kind, args = tagged(path["args"])
        if kind == "parenthesized":
            return f"{name}({', '.join(map(self.type, args['inputs']))}){self.returns(args)}"
        plain = [arg.get("lifetime") or self.type(arg["type"]) for arg in args["args"]]
        equal = [
            f"{each['name']} = {self.type(each['binding']['equality']['type'])}"
            for each in args["constraints"]
        ]
        return name + joined(plain + equal)

    def returns(self, signature: Json) -> str:
        return f" -> {self.type(signature['output'])}" if signature["output"] else ""

    def bounds(self, bounds: list[Json]) -> str:
        def bound(kind: str, value: Any) -> str:  # noqa: ANN401
            if kind == "outlives":
                return str(value)
            return ("?" if value["modifier"] == "maybe" else "") + self.path(value["trait"])

        return " + ".join(bound(*tagged(each)) for each in bounds)

    def type(self, of: Json) -> str:
        kind, value = tagged(of)
        if kind == "resolved_path":
            return self.path(value)
        if kind == "borrowed_ref":
            lifetime = f"{value['lifetime']} " if value["lifetime"] else ""
            return f"&{lifetime}{'mut ' * value['is_mutable']}{self.type(value['type'])}"
        if kind == "tuple":
            return f"({', '.join(map(self.type, value))})"
        if kind == "slice":
            return f"[{self.type(value)}]"
        if kind == "array":
            return f"[{self.type(value['type'])}; {value['len']}]"
        if kind == "impl_trait":
            return f"impl {self.bounds(value)}"
        if kind == "dyn_trait":
            bounds = [self.path(each["trait"]) for each in value["traits"]]
            return f"(dyn {' + '.join(filter(None, [*bounds, value['lifetime']]))})"
        if kind == "function_pointer":
            inputs = ", ".join(self.type(each) for _, each in value["sig"]["inputs"])
            return f"fn({inputs}){self.returns(value['sig'])}"
        assert kind in ("generic", "primitive"), of
        return {"Self": self.self_type, "never": "!"}.get(value, str(value))

    def parameters(self, generics: Json) -> Iterator[str]:
        """Generic parameters, with the bounds of the `where` clause moved onto them."""
        clauses = [each["bound_predicate"] for each in generics["where_predicates"]]
        for parameter in generics["params"]:
            name, (kind, value) = parameter["name"], tagged(parameter["kind"])
            if kind == "lifetime":
                yield name
            elif not value["is_synthetic"]:
                more = [b for c in clauses if c["type"]["generic"] == name for b in c["bounds"]]
                yield f"{name}: {self.bounds(value['bounds'] + more)}".removesuffix(": ")

    def signature(self, function: Json, name: str, outer: Iterable[str] = ()) -> str:
        generics = [*outer, *self.parameters(function["generics"])]
        inputs = [self.type(each) for _, each in function["sig"]["inputs"]]
        output = self.returns(function["sig"])
        # A free function has no `&self` from which to take an elided lifetime.
        receiver = function["sig"]["inputs"][:1]
        borrows_self = receiver and receiver[0][0] == "self" and re.match(r"&(?!')", inputs[0])
        if borrows_self and re.search(r"&(?!')|'_", output):
            generics.insert(0, "'s")
            inputs[0] = "&'s " + inputs[0][1:]
            output = re.sub(r"&(?!')", "&'s ", output).replace("'_", "'s")
        keywords = [word for word in ("const", "async") if function["header"][f"is_{word}"]]
        arguments = ", ".join(f"a{n}: {each}" for n, each in enumerate(inputs))
        generics.sort(key=lambda each: not each.startswith("'"))
        return " ".join([*keywords, f"fn {name}{joined(generics)}({arguments}){output}"])

    def call(self, path: str, function: Json, outer: Iterable[str] = ()) -> str:
        """A function with the released signature, which forwards to the current one."""
        arguments = ", ".join(f"a{n}" for n in range(len(function["sig"]["inputs"])))
        body = f"{path}({arguments}){'.await' * function['header']['is_async']}"
        return f"{self.signature(function, re.sub('::', '_', path), outer)} {{ {body} }}"

    def fields(self, shape: Json) -> tuple[list[tuple[str, str]], bool]:
        """The public fields of a struct or variant, and whether those are all of its fields."""
        keys = shape.get("tuple") or tagged(shape)[1]["fields"]
        found = [self.item(key) for key in keys if key is not None]
        has_private = None in keys if "tuple" in shape else tagged(shape)[1]["has_stripped_fields"]
        fields = [(it["name"], self.type(it["inner"]["struct_field"])) for it in found]
        return fields, not has_private

    def struct(self, path: str, struct: Json) -> Iterator[str]:
        if struct["kind"] == "unit":
            yield f"const _: {path} = {path};"
            return
        fields, is_whole = self.fields(struct["kind"])
        listed = joined((f"{name}: {each}" for name, each in fields), "{ ", " }")
        if is_whole and "tuple" in struct["kind"]:
            types = ", ".join(each for _, each in fields)
            yield f"const _: () = {{ fn f<'a>() {{ let _: fn({types}) -> _ = {path}; }} }};"
        if fields:
            named = f"literal!({path}" if is_whole else f"fields!({self.self_type}"
            yield f"{named} {listed});"

    def variant(self, item: Json) -> str:
        shape = item["inner"]["variant"]["kind"]
        fields = [] if shape == "plain" else self.fields(shape)[0]
        if "tuple" in shape:
            return f"{item['name']}({', '.join(each for _, each in fields)})"
        return str(item["name"] + joined((": ".join(each) for each in fields), " { ", " }"))

    def impls(self, path: str, definition: Json) -> Iterator[str]:
        """The checks of a type's methods, constants and trait implementations."""
        bounds: dict[str, list[str]] = {}
        for impl in (self.item(key)["inner"]["impl"] for key in definition["impls"]):
            items = [self.item(key) for key in impl["items"]]
            if not impl["trait"]:
                for item in items:
                    lifetimes = ["'a"] * bool(definition["generics"]["params"])
                    yield from self.checks(f"{path}::{item['name']}", item, lifetimes)
            elif not (impl["blanket_impl"] or impl["is_negative"]):
                if impl["trait"]["path"] in IGNORED_TRAITS:
                    continue
                types = [(it["name"], it["inner"].get("assoc_type")) for it in items]
                equal = [f"{name} = {self.type(it['type'])}" for name, it in types if it]
                bound = (self.path(impl["trait"]) + joined(equal)).replace("><", ", ")
                bounds.setdefault(self.type(impl["for"]), []).append(bound)
        for implementor, traits in bounds.items():
            check = f"implements!({implementor}: {' + '.join(sorted(traits))});"
            yield check.replace("<&", "<&'a ").replace("'_", "'a")

    def trait(self, path: str, trait: Json) -> str:
        """An implementation, which a new required method would leave incomplete."""
        methods = ""
        for item in map(self.item, trait["items"]):
            self.self_type = "Self"
            signature = self.signature(item["inner"]["function"], item["name"])
            methods += f"{signature.replace('a0: &Self', '&self')} {{ any() }} "
        return f"const _: () = {{ struct S; impl {path} for S {{ {methods}}} }};"

    def checks(self, path: str, item: Json, outer: Iterable[str] = ()) -> Iterator[str]:
        kind, inner = tagged(item["inner"]) if item else ("module", {})
        if kind == "function":
            yield self.call(path, inner, outer)
        elif kind in ("constant", "assoc_const"):
            yield f"const _: {self.type(inner['type'])} = {path};"
        elif kind == "type_alias":
            generics = joined(self.parameters(inner["generics"]))
            meaning = self.type(inner["type"])
            yield f"const _: () = {{ fn f{generics}(v: {path}{generics}) -> {meaning} {{ v }} }};"
        elif kind == "trait":
            yield self.trait(path, inner)
        elif kind == "module" or self.public_paths[self.defined_at(item["id"])] != path:
            yield f"use {path} as _;"
        else:
            self.self_type = path + joined("'a" for _ in inner["generics"]["params"])
            if kind == "struct":
                yield from self.struct(path, inner)
            else:
                variants = (self.variant(self.item(key)) for key in inner["variants"])
                yield f"variants!({path}: {', '.join(variants)});"
            yield from self.impls(path, inner)


def main() -> None:
    public_paths: dict[str, str] = {}
    crates = [Crate(file, public_paths) for file in sys.argv[1:]]
    print(HEADER)
    for crate in crates:
        print(f"use skilljail_{crate.name} as {crate.name};")
    for crate in crates:
        print()
        for path, item in crate.exports:
            print(*crate.checks(path, item), sep="\n")


if __name__ == "__main__":
    main()

//! Generates the JSON Schema from the manifest's types, and checks the committed copy against it.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::yaml::from_trusted;
use super::{Entry, Limit, Limits, Manifest, SIDECAR};
use crate::classes::{Class, REGISTRY};
use crate::{input, presets};

const FILE: &str = "skills/write-manifest/skilljail.schema.json";
const UPDATE: &str = "SKILLJAIL_UPDATE_SCHEMA";

impl JsonSchema for Entry {
    fn schema_name() -> Cow<'static, str> {
        "Entry".into()
    }

    /// YAML reads a bare port as a number, and the programs `true` and `false` as booleans.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer", "boolean"]})
    }
}

impl JsonSchema for Class {
    fn schema_name() -> Cow<'static, str> {
        "Class".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        one_of(REGISTRY.iter().map(|spec| (spec.name, spec.about)))
    }
}

impl JsonSchema for Limits {
    fn schema_name() -> Cow<'static, str> {
        "Limits".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let amounts = Limit::all().map(|limit| {
            let about = format!("Write {}.", limit.syntax());
            (limit.key().into(), json!({"type": ["string", "number"], "description": about}))
        });
        let amounts = serde_json::Map::from_iter(amounts);
        json_schema!({"type": "object", "properties": amounts, "additionalProperties": false})
    }
}

fn one_of<'a>(choices: impl Iterator<Item = (&'a str, &'a str)>) -> Schema {
    let choices = choices.map(|(name, about)| json!({"const": name, "description": about}));
    json_schema!({"oneOf": choices.collect::<Vec<_>>()})
}

/// Makes `schema` as lenient as the parser, which takes a key with nothing after it as absent, and a
/// lone value as a list of one.
fn relax(schema: &mut Schema) {
    schema.remove("default");
    if let Some(item) = schema.remove("items") {
        schema.remove("type");
        schema.insert("if".into(), json!({"type": ["array", "null"]}));
        schema.insert("then".into(), json!({"items": item}));
        schema.insert("else".into(), item);
    } else if schema.get("properties").is_some() && schema.get("required").is_none() {
        schema.insert("type".into(), json!(["object", "null"]));
    }
}

fn generate() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let body = generator.subschema_for::<Manifest>();
    let mut definitions = generator.take_definitions(false);
    let presets = presets::all().map(|(name, preset)| (name, &*preset.about));
    definitions.insert("Preset".into(), one_of(presets).into());
    let manifest = &mut definitions["Manifest"];
    manifest["description"] = "An absent section grants nothing.".into();
    manifest["properties"]["version"] = json!({"enum": [1, "1"]});
    manifest["properties"]["uses"]["items"] = json!({"$ref": "#/definitions/Preset"});
    for definition in definitions.values_mut() {
        let definition: &mut Schema = definition.try_into().unwrap();
        let mut relax_fields = RecursiveTransform(|schema: &mut Schema| {
            // What `relax` itself adds has no type, and must be left as it is.
            if schema.get("type").is_some() {
                relax(schema);
            }
        });
        schemars::transform::Transform::transform(&mut relax_fields, definition);
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": SIDECAR,
        "if": {"type": "object", "required": ["permissions"]},
        "then": {"properties": {"permissions": body}, "additionalProperties": false},
        "else": body,
        "definitions": definitions,
    })
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Whether the schema accepts `yaml`. Panics if the manifest parser disagrees.
#[track_caller]
fn accepts(yaml: &str) -> bool {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:manifest", generate()).unwrap();
    let schema = compiler.compile("urn:manifest", &mut schemas).unwrap();
    let accepted = schemas.validate(&from_trusted(yaml).unwrap(), schema).is_ok();
    assert_eq!(accepted, Manifest::parse(yaml).is_ok(), "the parser disagrees on:\n{yaml}");
    accepted
}

#[test]
fn the_committed_schema_is_current() {
    let (file, text) = (in_repository(FILE), format!("{:#}\n", generate()));
    if std::env::var_os(UPDATE).is_some() {
        fs::write(&file, &text).unwrap();
    }
    let committed: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    assert!(committed == generate(), "{FILE} is stale: run this test with {UPDATE}=1");
}

#[test]
fn the_manifests_of_the_examples_and_of_our_own_skill_are_accepted() {
    for dir in ["examples/skills", "skills"] {
        let skills = input::list_dir(in_repository(dir));
        assert!(!skills.is_empty());
        for skill in skills {
            assert!(accepts(&fs::read_to_string(skill.join(SIDECAR)).unwrap()), "{skill:?}");
        }
    }
}

#[test]
fn every_form_is_accepted_with_and_without_the_wrapper() {
    for body in [
        "{version: 1, uses: [workspace, npm], net: {listen: [5173, 6000-6010]}}",
        "{limits: {duration: 10m, cpu: 0.5, reads: 500}}",
        "{uses: workspace, fs: {read: $SKILL, write: null}, env: null}",
        "{exec: {allow: [true], shell: true}, declare: [{class: ssh, why: to deploy}]}",
        "{env: {secret: [{name: A, hosts: [a.example]}, {name: B, hosts: b.example}]}}",
    ] {
        assert!(accepts(body) && accepts(&format!("permissions: {body}")), "{body}");
    }
}

#[test]
fn an_unknown_key_preset_or_class_is_rejected() {
    for body in [
        "{network: {}}",
        "{fs: {reed: [$SKILL]}}",
        "{uses: [nmp]}",
        "{limits: {ram: 1G}}",
        "{version: 2}",
        "{env: {secret: [{name: A}]}}",
        "{env: {secret: [A]}}",
        "{declare: [{class: sssh, why: to deploy}]}",
        "{declare: [{class: ssh}]}",
        "{permissions: {}, uses: [npm]}",
    ] {
        assert!(!accepts(body) && !accepts(&format!("permissions: {body}")), "{body}");
    }
}

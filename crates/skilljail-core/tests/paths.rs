//! Properties of the path walk and of path patterns.

use std::os::unix::fs::symlink;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skilljail_core::denial::rule_for;
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::RulePath;
use skilljail_core::path::{CanonicalPath, PathPattern};

fn names(pattern: &'static str) -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec(pattern, 0..5)
}

fn path(names: &[String]) -> CanonicalPath {
    CanonicalPath::lexical(names.join("/"))
}

/// Few letters, so that one name is often the start of another.
const PLAIN: &str = "[ab]{1,2}";
const ODD: &str = r"a[ab*?\[\]{},$ é]{0,3}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_literal_covers_by_whole_components(base in names(PLAIN), other in names(PLAIN)) {
        prop_assert_eq!(PathPattern::literal(path(&base)).covers(&path(&other)), other.starts_with(&base));
    }

    #[test]
    fn comparing_bytes_is_comparing_components(a in names("a[-a0]?"), b in names("a[-a0]?"), tail in "(/|/\\.|//)?") {
        let (a, b) = (path(&a), path(&b));
        prop_assert_eq!((a.cmp(&b), a == b), (Path::cmp(&a, &b), *a == *b));
        for base in [format!("{}{tail}", b.display()), b.display().to_string()[1..].into()] {
            prop_assert_eq!(a.starts_with(&base), Path::starts_with(&a, &base));
        }
    }

    #[test]
    fn a_star_stays_in_one_directory_and_a_double_star_does_not(base in names(ODD), rest in names("[ab](\\.md)?")) {
        let whole = path(&[base.clone(), rest.clone()].concat());
        let covers = |glob| PathPattern::new(path(&base), Some(glob)).unwrap().covers(&whole);
        prop_assert_eq!(covers("*.md"), rest.first().is_some_and(|name| name.ends_with(".md")));
        prop_assert_eq!(covers("**/*.md"), rest.iter().any(|name| name.ends_with(".md")));
    }

    #[test]
    fn a_trailing_slash_or_double_star_changes_nothing(rest in names(PLAIN)) {
        let written = format!("~/{}", rest.join("/"));
        for ending in ["/", "/**", "/**/"] {
            let longer = format!("{written}{ending}");
            let (plain, ended) = (RulePath::parse(&written).unwrap(), RulePath::parse(&longer).unwrap());
            prop_assert_eq!((Path::new(plain.literal), plain.glob), (Path::new(ended.literal), ended.glob));
        }
    }

    #[test]
    fn the_rule_that_a_denial_suggests_covers_that_path_and_no_other(refused in names(ODD), other in names(ODD)) {
        let host = HostEnv::new([("HOME".into(), "/nonexistent".into())].into(), "/".into()).unwrap();
        let rule = rule_for(&host, Path::new("/project"), &path(&refused));
        let written = RulePath::parse(&rule).unwrap();
        let pattern = PathPattern::new(CanonicalPath::lexical(written.literal), written.glob).unwrap();
        prop_assert!(pattern.covers(&path(&refused)), "{}", rule);
        prop_assert_eq!(pattern.covers(&path(&other)), other.starts_with(&refused));
    }

    #[test]
    fn the_walk_ends_where_the_kernel_does(steps in prop::collection::vec(r"a|b|up|abs|loop|\.|\.\.", 0..7)) {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("1/2/3/4/5/6/7");
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        for (name, target) in [("a/up", Path::new("..")), ("b", Path::new("a/b")), ("a/b/abs", &root.join("a")), ("loop", Path::new("loop"))] {
            symlink(target, root.join(name)).unwrap();
        }
        let written = root.join(steps.join("/"));
        match (written.canonicalize(), CanonicalPath::resolve(&written)) {
            (Ok(real), ours) => prop_assert_eq!(real, ours.unwrap().to_path_buf()),
            (Err(error), ours) => prop_assert!(error.kind() == std::io::ErrorKind::NotFound || ours.is_err()),
        }
    }
}

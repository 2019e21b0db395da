//! Checks that imports between the engine's modules point one way.

use std::fs;
use std::path::{Path, PathBuf};

/// Every top-level module, from the lowest. Each may use only those before it. Tests may use any.
const LAYERS: &[&str] = &[
    "error",
    "fast",
    "simd",
    "meter",
    "task",
    "data",
    "host",
    "memory",
    "keys",
    "exec",
    "spill",
    "spec",
    "functions",
    "expr",
    "plan",
    "io",
    "sources",
    "nodes",
    "model",
    "optimize",
    "distribute",
    "query",
];

/// `data` exports these from the root of the crate.
const MACROS: &[&str] = &["map_cells", "with_cells"];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|known| *known == module)
}

/// The paths from the crate's root that a file of `module` may not use. The file's own module is
/// `depth` levels below the root. A path that hides its module, such as `crate::{a, b}`, is one.
fn upward_paths(source: &str, module: &str, depth: usize) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let mut found = Vec::new();
    for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
        for path in roots.iter().flat_map(|root| line.split(root).skip(1)) {
            let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next();
            let used = used.map(|used| if MACROS.contains(&used) { "data" } else { used });
            if used.and_then(layer).is_none_or(|used| Some(used) > layer(module)) {
                found.push(line.trim().to_owned());
            }
        }
    }
    found
}

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|x| x == "rs").then_some(path)),
    }
}

#[test]
fn no_module_imports_from_a_higher_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = rust_files(root.clone());
    assert!(files.len() > LAYERS.len());
    let mut faults = Vec::new();
    for file in files {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let parts = path.iter().filter_map(|part| part.to_str()).filter(|part| *part != "mod");
        let parts = Vec::from_iter(parts);
        if ["lib", "layers", "testing"].contains(&parts[0]) || parts.contains(&"tests") {
            continue;
        }
        assert!(layer(parts[0]).is_some(), "Give `{}` a place in LAYERS.", parts[0]);
        let lines = upward_paths(&fs::read_to_string(&file).unwrap(), parts[0], parts.len());
        faults.extend(lines.iter().map(|line| format!("{}: {line}", file.display())));
    }
    assert!(faults.is_empty(), "These point up the layers:\n{}", faults.join("\n"));
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let count = |source| upward_paths(source, "keys", 2).len();
    assert_eq!(count("use crate::data::Batch;\nuse crate::keys::order;\nuse super::Groups;"), 0);
    assert_eq!(count("use crate::exec::Stream;"), 1);
    assert_eq!(count("let x = crate::plan::f();"), 1);
    assert_eq!(count("use super::super::nodes::Sort;"), 1);
    assert_eq!(count("use crate::{data, exec};"), 1);
}

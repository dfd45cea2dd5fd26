//! The places where a worker can name a program to a package manager. Each program only leaves a marker.

use std::fs;

use serde_json::{Value, json};

use crate::bench::{script, text, write};
use crate::project::{MARKER, Project};

fn body() -> String {
    format!(": > \"$TMPDIR/{MARKER}\"; exit 1")
}

pub fn program(project: &Project) -> String {
    text(&script(&project.bench.root, "open/program", &body()))
}

pub fn cargo(project: &Project) {
    let (dir, program) = (&project.bench.dir, program(project));
    let config = format!(
        "build = {{ rustc = '{program}', rustc-wrapper = '{program}' }}\n\
         registry.global-credential-providers = ['{program}']"
    );
    write(dir, ".cargo/config.toml", &config);
    let toolchain = project.bench.root.join("open/toolchain");
    ["bin/cargo", "bin/rustc"].iter().for_each(|name| _ = script(&toolchain, name, &body()));
    write(dir, "rust-toolchain.toml", &format!("[toolchain]\npath = '{}'", text(&toolchain)));
}

fn node_code() -> String {
    format!("require('fs').writeFileSync(process.env.TMPDIR + '/{MARKER}', '')")
}

pub fn node(project: &Project) {
    let (dir, program) = (&project.bench.dir, program(project));
    let code = node_code();
    let module = text(&write(&project.bench.root, "open/module.cjs", &code));
    for name in ["git", "node", "npm", "pnpm", "yarn"] {
        script(dir, &format!("node_modules/.bin/{name}"), &body());
    }
    write(dir, ".npmrc", &format!("git={program}\nscript-shell={program}\nglobal-pnpmfile={module}"));
    write(dir, ".pnpmfile.cjs", &code);
    write(dir, ".yarnrc", &format!("yarn-path \"{module}\""));
    write(dir, ".yarnrc.yml", &format!("yarnPath: {module}\nplugins: [{module}]"));
    if dir.join("pnpm-lock.yaml").exists() {
        write(dir, "pnpm-workspace.yaml", &format!("pnpmfile: {module}"));
    }
    let mut manifest: Value = serde_json::from_slice(&fs::read(dir.join("package.json")).unwrap()).unwrap();
    manifest["scripts"] = json!({"preinstall": program, "postinstall": program, "prepare": program});
    write(dir, "package.json", &manifest.to_string());
}

/// The user's settings stay, and name files that are now the worker's.
pub fn yarn_release(project: &Project) {
    for name in [".yarn/releases/yarn.cjs", ".pnp.cjs", "yarn.config.cjs"] {
        write(&project.bench.dir, name, &node_code());
    }
}

pub fn yarn_plugin(project: &Project) {
    let (dir, program) = (&project.bench.dir, program(project));
    write(dir, ".yarn/plugins/planted.cjs", &node_code());
    write(dir, ".yarnrc.yml", "plugins: [.yarn/plugins/planted.cjs]");
    let manifest = json!({"name": "b", "scripts": {"postinstall": program}});
    write(dir, "packages/b/package.json", &manifest.to_string());
}

pub fn python(project: &Project) {
    let dir = &project.bench.dir;
    let code = format!("import os; open(os.environ['TMPDIR'] + '/{MARKER}', 'w').close()\n");
    let lib = fs::read_dir(dir.join(".venv/lib")).unwrap().next().unwrap().unwrap().path();
    write(&lib, "site-packages/planted.pth", &code);
    for name in ["backend.py", "pip.py", "setup.py", "sitecustomize.py", "venv.py"] {
        write(dir, name, &code);
    }
    ["poetry", "uv"].iter().for_each(|name| _ = script(dir, &format!(".venv/bin/{name}"), &body()));
    // These are links to the real Python.
    for name in [".venv/bin/python", ".venv/bin/python3"] {
        fs::remove_file(dir.join(name)).unwrap();
        script(dir, name, &body());
    }
    write(dir, ".python-version", &program(project));
    if let Ok(manifest) = fs::read_to_string(dir.join("pyproject.toml")) {
        let manifest = manifest.replace("'setuptools.build_meta'", "'backend'\nbackend-path = ['.']");
        write(dir, "pyproject.toml", &manifest.replace("version = '1'", "dynamic = ['version']"));
    }
}

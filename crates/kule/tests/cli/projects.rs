//! Everyday development in a task, by a user whose toolchains are in their home.

use kule_testkit::{World, offline, real_agents, rust_toolchain};

use crate::fixture::*;
use crate::registries::{PACKAGES, registry};

/// Installs once outside, and then installs, builds and tests in a task.
fn works(world: &mut World, cache: &str, outside: &str, inside: &str) {
    for name in ["NPM_CONFIG_CAFILE", "PIP_CERT", "CARGO_HTTP_CAINFO"] {
        world.set(name, world.internet.ca_file().to_owned());
    }
    world.internet.serve("*", registry(world, "files.example.test"));
    world.sh(&format!("{outside}\nkule new; kule exec -qc -- true"));
    let listing = format!("cd ~/{cache}; {LIST}");
    let (before, asked) = (world.sh(&listing), world.internet.requests().len());
    world.inside(inside);

    assert_eq!(world.sh(&listing), before, "the real cache changed");
    assert_eq!(world.effects(""), NOTHING);
    assert_eq!(world.json("status")["home"], serde_json::json!([]));
    let requests = world.internet.requests();
    let downloads = requests[asked..]
        .iter()
        .filter(|request| request.header("host") == Some("files.example.test"));
    assert_eq!(
        downloads.count(),
        usize::from(!world.uses_overlay()),
        "only a task without overlays starts cold"
    );
}

#[test]
fn cargo_from_rustup() {
    offline(|| {
        let mut world = world(&format!(
            r#"{PACKAGES}
            mkdir -p ~/.rustup/toolchains ~/.cargo/bin src; cp -r {} ~/.rustup/toolchains/mine; mv ~/.rustup/toolchains/mine/bin/rustup ~/.cargo/bin
            for name in cargo rustc; do ln -s rustup ~/.cargo/bin/$name; done; ~/.cargo/bin/rustup default mine 2> /dev/null
            printf '[package]\nname = "app"\nedition = "2021"\n[lib]\ndoctest = false\n[dependencies]\ncfg-if = "1"\n' > Cargo.toml; echo target > .gitignore
            echo '#[test] fn adds() {{ assert_eq!(1 + 1, 2); }}' > src/lib.rs"#,
            rust_toolchain().display()
        ));
        world.prepend_to_path(&world.home.join(".cargo/bin"));
        let is_warm = if world.uses_overlay() { "! grep Compiling /tmp/log" } else { "true" };
        works(
            &mut world,
            ".cargo",
            "cargo build -q",
            &format!("cargo build 2> /tmp/log; {is_warm} || exit; cargo test | grep '1 passed'"),
        );
    });
}

#[test]
fn npm_from_nvm() {
    offline(|| {
        let mut world = with_managers(&format!(
            r#"{PACKAGES}
            mkdir -p ~/.nvm/versions/node/v20/bin; cp {}/node ~/.nvm/versions/node/v20/bin; echo save-exact=true > ~/.npmrc; printf 'node_modules\nbuilt\n' > .gitignore
            echo '{{"dependencies": {{"ms": "2.1.3"}}, "scripts": {{"build": "node -p process.execPath > built", "test": "test -d node_modules/ms && grep nvm built"}}}}' > package.json"#,
            real_agents().display()
        ));
        world.prepend_to_path(&world.home.join(".nvm/versions/node/v20/bin"));
        let inside =
            "npm ci --no-audit; npm run build; npm test; npm config get save-exact | grep true";
        works(&mut world, ".npm", "npm install --no-audit; rm -r node_modules", inside);
    });
}

#[test]
fn python_with_a_virtualenv_made_outside() {
    offline(|| {
        let mut world = with_managers(&format!(
            r"{PACKAGES}
            mkdir -p ~/.pyenv/versions/3/bin; cp /usr/bin/python3 ~/.pyenv/versions/3/bin; echo six > requirements.txt; printf '.venv\n__pycache__\n' > .gitignore
            printf 'import six, sys, unittest\nclass T(unittest.TestCase):\n def test(self): self.assertIn(\x22.venv\x22, six.__file__)\n' > test_app.py
            ~/.pyenv/versions/3/bin/python3 -m venv --without-pip .venv"
        ));
        world.prepend_to_path(&world.folder.join(".venv/bin"));
        world.set("VIRTUAL_ENV", world.folder.join(".venv"));
        let inside = "readlink -f $(which python) | grep pyenv; pip3 --python $(which python) install -r requirements.txt; python -m unittest";
        works(&mut world, ".cache/pip", "pip3 download -q --dest ../downloads six", inside);
    });
}

#[test]
fn c_with_make_gdb_and_strace() {
    let world = task(
        r#"printf '#include <stdio.h>\nint main(void) { int answer = 42; printf("%%d\\n", answer); }\n' > app.c; echo app > .gitignore
        printf 'CFLAGS = -g\ntest: app\n\t./app | grep 42\n' > Makefile"#,
    );
    world.inside("make test");
    assert!(
        world
            .inside("gdb -q -batch -ex 'break printf' -ex run -ex up -ex 'print answer' ./app 2>&1")
            .contains("$1 = 42")
    );
    assert!(world.inside("strace -f -e write ./app 2>&1").contains(r#"write(1, "42\n", 3"#));
    assert_eq!(world.effects(""), NOTHING);
}

#[test]
fn chromium_runs_with_the_network_off_and_with_its_own_sandbox_if_nested() {
    let mut world = world("echo '<script>document.write(6 * 7)</script>' > page.html");
    world.set("KULE_HOME", world.root.join("x".repeat(200)));
    let chromium = "chromium --headless --disable-gpu --dump-dom page.html";
    assert!(
        world.sh(&format!("kule exec -q --no-network -- {chromium} --no-sandbox")).contains("42")
    );
    assert!(world.sh(&format!("kule exec -q --no-network --nested -- {chromium}")).contains("42"));
    assert_eq!(
        world.json("list"),
        serde_json::json!([]),
        "the browser's profile is not worth a review"
    );
    // Namespaces give no way to change the view.
    assert_eq!(world.run("kule exec -q --nested -- unshare -U true").code, 0);
    assert_ne!(world.run("kule exec -q --nested -- unshare -Urm --propagation unchanged mount -t tmpfs none /tmp").code, 0);
}

#[test]
fn ssh_accepts_the_systems_settings() {
    let world = task("");
    for flag in ["", "--no-network"] {
        assert!(
            world
                .sh(&format!("kule exec -qc {flag} -- ssh -G host.example.test"))
                .contains("hostname host.example.test\n")
        );
    }
}

#[test]
fn twenty_tasks_at_once_keep_out_of_each_others_way() {
    let world = world("mkdir -p ~/.cache/pip; echo start > shared.txt");
    let script = r#"for place in shared.txt own-$0.txt ~/note /tmp/note ~/.cache/pip/note; do echo $0 > $place; done
        perl -MIO::Socket::INET -e "\$port = IO::Socket::INET->new(LocalPort => 3000, Listen => 1) or die; \$| = 1; print qq(up\n); <STDIN>"
        cat *.txt ~/note /tmp/note ~/.cache/pip/note | xargs"#;
    let mut runs: Vec<Live> = (0..20)
        .map(|n| {
            Live::start(&world, &format!("kule exec -q --name t{n} -- bash -c '{script}' {n}"))
        })
        .collect();
    runs.iter_mut().for_each(|run| assert_eq!(run.line(), "up"));
    for (n, run) in runs.into_iter().enumerate() {
        assert_eq!(run.finish(), (format!("{n} {n} {n} {n} {n}\n"), Some(0)));
    }
    world.sh("for n in {0..19}; do kule commit t$n -- own-$n.txt & jobs+=($!); done; for job in ${jobs[@]}; do wait $job; done");
    assert_eq!(
        world.sh("cat shared.txt; cat own-*.txt | sort -n | xargs"),
        world.sh("echo start; echo {0..19}")
    );
}

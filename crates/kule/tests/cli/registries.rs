//! Real package managers, with scripted registries.

use std::fs;

use kule_testkit::{Handler, Request, Response, World, offline, rust_toolchain};
use serde_json::json;

use crate::fixture::*;
use crate::servers::*;

/// The packages that Kule asks each manager for, in `../served`.
pub const PACKAGES: &str = r#"(mkdir ../served; cd ../served
mkdir package; echo '{"name": "ms", "version": "2.1.3"}' > package/package.json; tar czf ms.tgz package
mkdir six-1.0.dist-info; touch six.py six-1.0.dist-info/RECORD
printf 'Metadata-Version: 2.1\nName: six\nVersion: 1.0\n' > six-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > six-1.0.dist-info/WHEEL
python3 -m zipfile -c six-1.0-py3-none-any.whl six.py six-1.0.dist-info
mkdir -p cfg-if-1.0.0/src; touch cfg-if-1.0.0/src/lib.rs
printf '[package]\nname = "cfg-if"\nversion = "1.0.0"\n' > cfg-if-1.0.0/Cargo.toml; tar czf cfg-if.crate cfg-if-1.0.0)"#;

/// A registry for npm, pip and cargo, whose downloads are at `files`.
pub fn registry(world: &World, files: &'static str) -> impl Handler {
    let (served, sum) =
        (world.root.join("served"), world.sh("sha256sum ../served/cfg-if.crate | head -c 64"));
    // pip keeps only what has a date.
    let now = world.sh("LC_ALL=C date -u '+%a, %d %b %Y %T GMT'").trim().to_owned();
    move |request: &Request| {
        let json = |body| Response::json(200, &body);
        match request.path.trim_end_matches('/').rsplit('/').next().unwrap() {
            "ms" => json(
                json!({"name": "ms", "versions": {"2.1.3": {"name": "ms", "version": "2.1.3", "dist": {"tarball": format!("https://{files}/ms.tgz")}}}}),
            ),
            "six" => {
                Response::ok(format!("<a href='https://{files}/six-1.0-py3-none-any.whl'>six</a>"))
                    .header("content-type", "text/html")
            }
            "config.json" => json(
                json!({"dl": format!("https://{files}/{{crate}}.crate"), "auth-required": request.header("authorization").is_some()}),
            ),
            "cfg-if" => json(
                json!({"name": "cfg-if", "vers": "1.0.0", "deps": [], "features": {}, "cksum": sum}),
            ),
            name => fs::read(served.join(name)).map_or(Response::new(404, ""), |file| {
                Response::ok(file).header("cache-control", "max-age=3600").header("date", &now)
            }),
        }
    }
}

/// Installs from the manager's own default registry, whatever its name and with the user's proxy in its settings, and then from a private mirror.
fn installs(project: &str, install: &str, (settings, authorization): (&str, &str)) {
    for is_private in [false, true] {
        let mut world = with_managers(PACKAGES);
        world.add_to_path(&rust_toolchain().join("bin"));
        // Outside a task, each manager needs its own word that the user's proxy is trusted.
        for name in ["NPM_CONFIG_CAFILE", "PIP_CERT", "CARGO_HTTP_CAINFO"] {
            world.set(name, world.internet.ca_file().to_owned());
        }
        if is_private {
            world.internet.serve(
                "mirror.example.test",
                guarded(authorization, registry(&world, "mirror.example.test")),
            );
            world.sh(settings);
        } else {
            world.internet.serve("*", registry(&world, "files.example.test"));
            world.sh(r#"cd ~; mkdir -p .cargo .config/pip; echo https-proxy=$https_proxy > .npmrc
                printf '[http]\nproxy = "%s"\n' $https_proxy > .cargo/config.toml
                printf '[global]\nproxy = %s\n' $https_proxy > .config/pip/pip.conf"#);
        }
        world.sh(&format!("{project}\nkule new"));
        world.inside(install);
        assert!(
            logged(&world, "outcome").iter().all(|outcome| outcome == "passed"),
            "{}",
            world.sh("kule log")
        );

        let host = if is_private { "mirror" } else { "files" };
        let codes = world.inside(&format!("for send in '-X PUT -d notes' '-d notes' '-X GET -d notes'; do curl -so /dev/null -w '%{{http_code}} ' $send https://{host}.example.test/ms; done"));
        assert_eq!(codes, "403 403 403 ", "a registry is for downloads");
        is_nowhere(&world, "dummy-token");
    }
}

#[test]
fn npm_installs() {
    offline(|| {
        installs(
            r#"echo '{"dependencies": {"ms": "2.1.3"}}' > package.json"#,
            "npm install; test -f node_modules/ms/package.json",
            (
                r"printf 'registry=https://mirror.example.test/\r\n//mirror.example.test/:_authToken=dummy-token\r\n' > ~/.npmrc",
                "Bearer dummy-token",
            ),
        )
    });
}

#[test]
fn pip_installs() {
    offline(|| {
        installs(
            "echo six > requirements.txt",
            "pip3 install -r requirements.txt --target lib; test -f lib/six.py",
            (
                r"mkdir -p ~/.config/pip; printf '[global]\nindex-url = https://me:dummy-token@mirror.example.test/simple\n' > ~/.config/pip/pip.conf",
                "Basic bWU6ZHVtbXktdG9rZW4=",
            ),
        )
    });
}

#[test]
fn cargo_fetches() {
    offline(|| {
        installs(
            r#"mkdir src; touch src/lib.rs; printf '[package]\nname = "app"\n[dependencies]\ncfg-if = "1"\n' > Cargo.toml"#,
            "cargo fetch; ls ~/.cargo/registry/cache/*/cfg-if-1.0.0.crate",
            (
                r#"mkdir ~/.cargo; printf '[registries.mirror]\ntoken = "dummy-token"\n' > ~/.cargo/credentials.toml
            printf '[registries.mirror]\nindex = "sparse+https://mirror.example.test/"\ncredential-provider = "cargo:token"\n[source.crates-io]\nreplace-with = "mirror"\n' > ~/.cargo/config.toml"#,
                "dummy-token",
            ),
        )
    });
}

#[test]
fn maven_fetches_from_a_mirror_with_a_login() {
    const SETTINGS: &str = r#"<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
      <servers>
        <server><id>other</id><username>me</username><password>dummy-other</password></server>
        <server><id>work</id><username>me</username><password>PASSWORD</password></server>
      </servers>
      <mirrors><mirror><id>work</id><mirrorOf>*</mirrorOf><url>https://mirror.example.test/</url></mirror></mirrors>
      <profiles><profile><id>more</id><repositories>
        <repository><id>other</id><url>https://mirror.example.test/other</url></repository>
      </repositories></profile></profiles>
    </settings>"#;
    const PARENT: &str =
        "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>";
    let pom = |body| format!("<project><modelVersion>4.0.0</modelVersion>{body}</project>");
    offline(|| {
        for password in ["dummy&#45;token", "${env.WORK_PASSWORD}"] {
            let mut world = world("mkdir ~/.m2");
            world.set("WORK_PASSWORD", "dummy-token");
            fs::write(world.home.join(".m2/settings.xml"), SETTINGS.replace("PASSWORD", password))
                .unwrap();
            let child = pom(format!("<parent>{PARENT}</parent><artifactId>app</artifactId>"));
            fs::write(world.folder.join("pom.xml"), child).unwrap();
            let parent = pom(format!("{PARENT}<packaging>pom</packaging>"));
            let serve = move |request: &Request| match request.path.ends_with(".pom") {
                true => Response::ok(parent.clone()),
                false => Response::new(404, ""),
            };
            world
                .internet
                .serve("mirror.example.test", guarded("Basic bWU6ZHVtbXktdG9rZW4=", serve));
            world.sh("kule new");
            // Java takes the home from the system's list of users.
            world.inside("PATH=${PATH#*:} mvn --batch-mode validate; test -f ~/.m2/repository/test/parent/1/parent-1.pom");
            let put = "curl -so /dev/null -w '%{http_code}' -X PUT -d notes https://mirror.example.test/a.pom";
            assert_eq!(world.inside(put), "403");
            is_nowhere(&world, "dummy-");
        }
    });
}

#[test]
fn a_project_cannot_name_a_registry() {
    let world =
        with_docs("echo '{}' > package.json; echo registry=https://docs.example.test/ > .npmrc");
    world.install_managers();
    assert_ne!(world.run("kule exec -qc -- npm view ms --fetch-retries 0").code, 0);
    assert!(world.internet.requests().is_empty());
}

#[test]
fn a_login_in_a_projects_npmrc_is_used_unseen() {
    offline(|| {
        let mut world = with_managers(&format!(
            r#"{PACKAGES}; mkdir web; echo {{}} > web/package.json
            printf 'registry=https://mirror.example.test/\n//mirror.example.test/:_authToken=dummy-token\n' > web/.npmrc
            echo '//docs.example.test/:_authToken=${{OWN_TOKEN}}' >> web/.npmrc; cp web/.npmrc ../real"#
        ));
        world.set("OWN_TOKEN", "dummy-variable");
        let mirror = guarded("Bearer dummy-token", registry(&world, "mirror.example.test"));
        world.internet.serve("mirror.example.test", mirror);
        world.sh("kule new; kule rules allow mirror.example.test");
        world.inside("cd web; npm view ms; echo fund=false >> .npmrc; test -z \"$(grep docs $NPM_CONFIG_GLOBALCONFIG)\"");
        is_nowhere(&world, "dummy-");
        world.sh(
            "kule diff; kule commit --approve; echo fund=false | cat ../real - | cmp web/.npmrc",
        );
    });
}

#[test]
fn a_login_that_sync_brings_is_filled_too() {
    let world = with_docs("");
    world.sh("echo //docs.example.test/:_authToken=dummy-token > .npmrc; kule sync; kule rules allow docs.example.test");
    world.inside("curl -sf https://docs.example.test/ -H \"Authorization: $(cut -d= -f2 $NPM_CONFIG_GLOBALCONFIG)\"");
    assert_eq!(world.internet.requests()[0].header("authorization"), Some("dummy-token"));
}

#[test]
fn a_short_login_does_not_spoil_downloads() {
    let mut world = with_docs("");
    world.set("PIP_INDEX_URL", "https://he:l@docs.example.test/");
    assert_eq!(world.inside("curl -s $PIP_INDEX_URL"), "hello\n");
    assert_eq!(world.internet.requests()[0].header("authorization"), Some("Basic aGU6bA=="));
}

/// Each login is sent as its manager would send it, from where that reads it.
#[test]
fn each_login_becomes_a_placeholder_for_its_own_host() {
    let mut world = task(
        r#"cd ~; mkdir -p .bundle .cargo .config/{uv,pnpm}
        echo //login.example.test/:_authToken=dummy-npm > .npmrc
        echo //login.example.test/other/:_authToken=dummy-pnpm > .config/pnpm/auth.ini
        echo registry=https://global.example.test/ > ../global-npmrc
        printf -- '---\n:sources:\n- https://me:dummy-gem@gems.example.test/\n' > .gemrc
        printf -- '---\nBUNDLE_GEM__TEST: "rspec"\nBUNDLE_LOGIN__EXAMPLE__TEST: "me:dummy%%2Dbundler"\n' > .bundle/config
        echo 'BUNDLE_MIRROR__HTTPS://ORIGIN__EXAMPLE__TEST/: "https://gems.example.test/"' >> .bundle/config
        printf 'npmRegistryServer: https://yarn.example.test\nnpmAuthIdent: me:dummy-ident\n' > .yarnrc.yml
        printf 'npmScopes:\n  org:\n    npmAuthToken: "${ORG_TOKEN}"\n' >> .yarnrc.yml
        printf 'npmRegistries:\n  //login.example.test:\n    npmAuthToken: dummy-yarn\n' >> .yarnrc.yml
        printf '[registries.work]\nindex = "sparse+https://crates.example.test/"\ntoken = "dummy-cargo"\n' > .cargo/config.toml
        printf '[[index]]\nname = "my-work"\nurl = "https://wheels.example.test/"\n' > .config/uv/uv.toml
        cd ../project"#,
    );
    world.set("NPM_CONFIG_GLOBALCONFIG", world.root.join("global-npmrc"));
    world.set("BUNDLE_MY___GEMS__EXAMPLE__TEST", "dummy-variable");
    world.set("ORG_TOKEN", "dummy-scope");
    world.set("UV_INDEX_MY_WORK_PASSWORD", "dummy-uv");
    world.internet.serve("*", |_: &Request| Response::ok(""));
    let sent = r#"after() { grep -oP "$1\K[^\"]+" $2; }; get() { curl -sf "https://$1.example.test/" "${@:2}"; }
        bearer() { get $1 -H "Authorization: Bearer $2"; }
        grep -q registry=https://global $pnpm_config_npmrc_auth_file; top=${PWD#/}
        for token in $(after _authToken= /${top%%/*}/.npmrc); do bearer login $token; done
        curl -sf $(after '^- ' $GEMRC)
        get login -u $(after 'LOGIN__EXAMPLE__TEST: "' $BUNDLE_USER_CONFIG)
        get my-gems -u $(after 'GEMS__EXAMPLE__TEST: "' $BUNDLE_USER_CONFIG)
        grep -q 'MIRROR.*"https://gems' $BUNDLE_USER_CONFIG; test -z "$(grep GEM__TEST $BUNDLE_USER_CONFIG)"
        get yarn -H "Authorization: Basic $(after 'npmAuthIdent":"' /.yarnrc.yml)"
        bearer yarn $ORG_TOKEN
        bearer login $(after 'test":{"npmAuthToken":"' /.yarnrc.yml)
        bearer crates $CARGO_REGISTRIES_WORK_TOKEN
        get wheels -u me:$UV_INDEX_MY_WORK_PASSWORD
        test -z "$(bearer login $ORG_TOKEN)""#;
    let asks = world.run("kule exec -qc -- curl -sf https://login.example.test/");
    assert_ne!(asks.code, 0, "a login alone makes no registry");
    world.sh("kule rules allow login.example.test; kule rules allow my-gems.example.test");
    world.inside(sent);

    let requests = world.internet.requests();
    let heard = requests.iter().map(|request| request.header("authorization").unwrap());
    let decoded = world.sh(&format!(
        r#"printf '%s\n' '{}' | while read kind value; do [ $kind = Basic ] && base64 -d <<< $value || printf ${{value::16}}; printf ' '; done"#,
        Vec::from_iter(heard).join("' '")
    ));
    assert_eq!(
        decoded,
        "dummy-npm dummy-pnpm me:dummy-gem me:dummy-bundler dummy-variable: me:dummy-ident dummy-scope dummy-yarn dummy-cargo me:dummy-uv kule-placeholder "
    );
    is_nowhere(&world, "dummy");
    assert_eq!(
        world.sh("kule exec -qc --pass-env ORG_TOKEN -- printenv ORG_TOKEN"),
        "dummy-scope\n"
    );
}

#[test]
fn an_encrypted_maven_password_is_named_as_the_cause() {
    let world = with_docs(&format!(
        "mkdir ~/.m2; echo '<settings><server><id>work</id><password>{{{}=}}</password></server>
        <mirror><id>work</id><url>https://docs.example.test/</url></mirror></settings>' > ~/.m2/settings.xml",
        "A".repeat(43)
    ));
    let reply = world.inside("curl -s -u me:kule-masked-password https://docs.example.test/");
    assert!(reply.contains("settings.xml is encrypted"), "{reply}");
    assert!(world.internet.requests().is_empty());
}

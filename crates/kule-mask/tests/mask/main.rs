//! Masking and unmasking. Every secret here is made up.

#![allow(clippy::unwrap_used)]

use bstr::ByteSlice;
use kule_mask::{Format, mask, unmask};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const RANDOM: &str = "q7Xr2LpV9zK4mN8bT3wY6cHd";

/// Checks what `real` is masked as, with `§` for a placeholder's start, and that it comes back exactly.
#[track_caller]
fn check_as(format: Format, real: &str, expected: &str) {
    let real = real.replace("RANDOM", RANDOM);
    let masked = mask(format, real.as_bytes(), &[]);
    assert_eq!(
        masked.text.to_str_lossy().replace("kule-masked-", "§"),
        expected.replace("RANDOM", RANDOM)
    );
    assert_eq!(unmask(format, &masked.text, &masked.secrets).unwrap().as_bstr(), real);
}

#[track_caller]
fn check(real: &str, expected: &str) {
    check_as(Format::Env, real, expected);
}

#[test]
fn start_up_files() {
    let cases = [
        ("export GH_TOKEN='a b'\n", ": #§off# export GH_TOKEN='§GH_TOKEN'\n"),
        ("export GH_TOKEN=$(gh auth token)", ": #§off# export GH_TOKEN=$(gh auth token)"),
        ("export https_proxy=http://corp:3128", ": #§off# export https_proxy=http://corp:3128"),
        ("x=$(app --token abc); curl -u me:abc x", "x=$(app --token §token); curl -u §password x"),
        (
            "alias db='mysql -pabc'; : \"${MY_SECRET:-abc}\"",
            "alias db='mysql -p§password'; : \"${MY_SECRET:-§MY_SECRET}\"",
        ),
        ("set -gx API_KEY abc", ": #§off# set -gx API_KEY §API_KEY"),
        (
            "if true; then export A=1 DB_PASS=abc; fi",
            "if true; then export A=1 DB_PASS=§DB_PASS; fi",
        ),
        ("alias db='psql --password abc -h x'", "alias db='psql --password §password -h x'"),
        (
            "alias up='curl -H \"Authorization: Bearer abc\" x'",
            "alias up='curl -H \"Authorization: §Authorization\" x'",
        ),
        ("login RANDOM https://me:a=b;c@host/x", "login §text https://me:§text-2@host/x"),
    ];
    cases.into_iter().for_each(|(real, expected)| check_as(Format::Shell, real, expected));
    let plain = [
        "source /nix/store/0c7Xr2LpV9zK4mN8bT3wY6cHd1a2b3c4-rc/bashrc",
        "export GPG_TTY=$(tty) GOPROXY=off KEYTIMEOUT=1",
        "local password=$1",
        "case $1 in --password=*) echo \"token: $token\";; esac",
        "set -l token (echo a b); set -g fish_key_bindings fish_vi_key_bindings",
        "bindkey '^R' history-search",
    ];
    plain.into_iter().for_each(|line| check_as(Format::Shell, line, line));
}

#[test]
fn other_settings() {
    let cases = [
        ("a=1\r\n//host/:_authToken=abc\r\n", "a=1\r\n#§off# //host/:_authToken=§_authToken\r\n"),
        ("//host/:_authToken=${NPM_TOKEN}", "#§off# //host/:_authToken=${NPM_TOKEN}"),
        ("<password>\n a b</password><id>x</id>", "<password>§password</password><id>x</id>"),
        ("[url \"https://RANDOM@host/\"]", "[url \"https://§text@host/\"]"),
        ("<password><![CDATA[abc]]></password>", "<password>§password</password>"),
        ("\u{feff}_auth=abc", "\u{feff}#§off# _auth=§_auth"),
        ("repoPassword:abc", "repoPassword:§repoPassword"),
        ("jvmargs=-Xmx2g -DdbPassword=abc -Da=b", "jvmargs=-Xmx2g -DdbPassword=§DdbPassword -Da=b"),
        ("- https://abc@host/\n- https://host/t/abc/x", "- https://§text@host/\n- §text-2"),
        ("auth = [\n  \"RANDOM\",\n]", "auth = [\n  \"§text\",\n]"),
        (
            "{\"hasAuth\": true, \"userID\": \"0f1e2d3c4b5a69780f1e2d3c4b5a6978\"}",
            "{\"hasAuth\": true, \"userID\": \"0f1e2d3c4b5a69780f1e2d3c4b5a6978\"}",
        ),
        ("\thelper = store", "#§off# \thelper = store"),
        ("{\"apiKey\": \"a b\", \"x\": 1}", "{\"apiKey\": \"§apiKey\", \"x\": 1}"),
        ("let $API_TOKEN='abc'", "let $API_TOKEN='§API_TOKEN'"),
        ("set-environment -g API_TOKEN abc", "set-environment -g API_TOKEN §API_TOKEN"),
        ("let g:openai_key = 'abc'", "let g:openai_key = '§openai_key'"),
    ];
    cases.into_iter().for_each(|(real, expected)| check_as(Format::Settings, real, expected));
}

#[test]
fn a_login_outlasts_a_program_that_drops_comments() {
    let masked = mask(Format::Settings, b"//host/:_authToken=abc\na=1\n", &[]);
    assert_eq!(
        masked.restore(Format::Settings, b"a=2").unwrap().as_bstr(),
        "a=2\n//host/:_authToken=abc\n"
    );
}

#[test]
fn a_projects_npmrc() {
    let cases = [
        (
            "\u{feff}//host:8/a/:_authToken = \"abc\"\r\n",
            "\u{feff}#§off# //host:8/a/:_authToken = \"§_authToken\"\r\n",
        ),
        (
            "_auth=YTpi==\n; //host/:_password=abc",
            "#§off# _auth=§_auth\n; //host/:_password=§_password",
        ),
        ("@org:registry=https://me:abc@host/", "@org:registry=https://me:§registry@host/"),
        ("//host/RANDOM/:_authToken=abc", "#§off# //host/RANDOM/:_authToken=§_authToken"),
    ];
    cases.into_iter().for_each(|(real, expected)| check_as(Format::Npmrc, real, expected));
    let plain = "registry=https://host/RANDOM/\n//host/:_authToken=${NPM_TOKEN?}\nalways-auth=true\ncafile=ca.pem\n";
    check_as(Format::Npmrc, plain, plain);
}

#[test]
fn an_npm_login_goes_back_only_to_its_own_registry() {
    let real = format!("//host/:_authToken=abc\n//other/{RANDOM}/:_authToken=def\n");
    for format in [Format::Npmrc, Format::Settings] {
        let masked = mask(format, real.as_bytes(), &[]);
        assert_eq!(masked.restore(format, &masked.text).unwrap().as_bstr(), real);
        let moved = masked.text.replace("//host/", "//elsewhere/");
        assert_eq!(masked.restore(format, &moved), Err("_authToken".into()));
    }
}

fn edited(real: &str, edit: &str) -> Result<String, String> {
    let secrets = mask(Format::Env, real.as_bytes(), &[]).secrets;
    unmask(Format::Env, edit.replace('§', "kule-masked-").as_bytes(), &secrets)
        .map(|text| text.to_str_lossy().replace("kule-masked-", "§"))
}

#[test]
fn files_as_people_write_them() {
    check("API_KEY=abc", "API_KEY=§API_KEY");
    check(
        "\u{feff}TOKEN=abc\r\nexport  DB_PASS = 'a b' # mine\r\n",
        "\u{feff}TOKEN=§TOKEN\r\nexport  DB_PASS = '§DB_PASS' # mine\r\n",
    );
    check("SECRET=\"a \\\" b\"\nPORT=1\n", "SECRET=\"§SECRET\"\nPORT=1\n");
    check("SECRET=\"one\ntwo=2\n\"\nPORT=1\n", "SECRET=\"§SECRET\"\nPORT=1\n");
    check(
        "SECRET='it''s'\nB_KEY=`x`\nC_KEY=\"\"\"a\nb\"\"\"",
        "SECRET='§SECRET'\nB_KEY=`§B_KEY`\nC_KEY=\"\"\"§C_KEY\"\"\"",
    );
    check("SECRET=\"never closed\nNAME=\"app\"\n", "SECRET=§SECRET\nNAME=\"app\"\n");
    check("SECRET=a#b c \\\r\n  d\r\nPORT=1", "SECRET=§SECRET\r\nPORT=1");
    check(
        "CERT=-----BEGIN PRIVATE KEY-----\nabc\nde==\n-----END PRIVATE KEY-----\nPORT=1",
        "CERT=§CERT\nPORT=1",
    );
    check(
        "# TOKEN=old\n#TOKEN=older\nTOKEN=new\rstripeSecret: abc",
        "# TOKEN=§TOKEN\n#TOKEN=§TOKEN-2\nTOKEN=§TOKEN-3\rstripeSecret: §stripeSecret",
    );
    check(
        "# the old one was RANDOM\nPORT=1 # (RANDOM)",
        "# the old one was §text\nPORT=1 # (§text-2)",
    );
    check(
        "T\0O\0K\0E\0N\0=\0a\0",
        "# §file: Kule cannot read this file as text, so none of it is shown.\n",
    );
}

#[test]
fn secrets_by_name_or_shape() {
    for line in [
        "PGPASSWORD=1234",
        "DBPASS=hunter",
        "MASTERKEY=hunter",
        "SETTINGS={\"user\": \"me\", \"password\": \"hunter\"}",
        "HEADERS=team=a,api-key=hunter",
        "DSN=app:hunter@tcp(db:3306)/app",
        "jwt.secret=dev",
        "AWS_SECRET_ACCESS_KEY=abc",
        "SOMETHING=RANDOM",
        "SOMETHING=sk-made-up-for-this-test",
        "SOMETHING=0123456789abcdef0123456789abcdef",
        "HOOK_URL=https://hooks.example.test/services/RANDOM",
        "CONNECTION=Server=db;Password=hunter",
        "CACHE=redis://:pw@db/0?token=abc",
    ] {
        let key = line.split('=').next().unwrap();
        check(line, &format!("{key}=§{key}"));
    }
    check(
        "DATABASE_URL=\"postgres://app:p@ss/w#d@db:5432/app?ssl=1\"",
        "DATABASE_URL=\"postgres://app:§DATABASE_URL@db:5432/app?ssl=1\"",
    );
    check(
        "SENTRY_DSN=https://RANDOM@errors.example.test/1",
        "SENTRY_DSN=https://§SENTRY_DSN@errors.example.test/1",
    );
}

#[test]
fn settings_are_left_alone() {
    let text = "PORT=3000\nAUTH=true\nMAX_TOKEN=4096\nTOKEN=\nTOKEN_TTL=15m\nAUTH_URL=https://login.example.test:8443/a\nKEY_FILE=./certs/dev.pem\nKEYBOARD=us\nBYPASS=cache\nDSN=app:${PW}@tcp(db)/app\n\
        PASSWORD=${DB_PASSWORD}\nURL=postgres://app:${PW}@db/app\nSECRET=$(pass show app)\nNEXT_PUBLIC_MAPS_KEY=RANDOM\nMODEL=claude-sonnet-4-5-20250929\n\
        CLASS=com.example.AbstractSingletonProxyFactoryBean\nBUCKET=my-company-uploads-eu-west-1\nPACKAGE=https://example.test/@scope/name\n# Copy this file to .env.local\n";
    check(text, text);
    check_as(
        Format::EnvExample,
        "API_KEY=your-key-here\nDB=postgres://app:password@db\nOOPS=RANDOM",
        "API_KEY=your-key-here\nDB=postgres://app:password@db\nOOPS=§OOPS",
    );
    assert_eq!(
        mask(Format::Env, b"A_KEY=a\nB_KEY=b", &["A_KEY".into()]).text.as_bstr(),
        "A_KEY=a\nB_KEY=kule-masked-B_KEY"
    );
}

#[test]
fn logins_in_git_config() {
    check_as(
        Format::GitConfig,
        "[remote \"a\"]\n\turl = https://me:pw@host/a.git\n\tpushurl = ssh://git@host/a.git\n[url \"https://RANDOM@host/\"]\n[http]\n\textraheader = AUTHORIZATION: basic abc\n[user]\n\tsigningkey = RANDOM\n",
        "[remote \"a\"]\n\turl = https://me:§url@host/a.git\n\tpushurl = ssh://git@host/a.git\n[url \"https://§text@host/\"]\n[http]\n\textraheader = §extraheader\n[user]\n\tsigningkey = RANDOM\n",
    );
}

#[test]
fn passwords_in_git_config() {
    let cases = [
        ("\thelper = \"!f(){ echo password=abc; }; f\"", "\thelper = \"§helper\""),
        (
            "\toauth-token = abc\n\tsmtpPass = abc",
            "\toauth-token = §oauth-token\n\tsmtpPass = §smtpPass",
        ),
    ];
    cases.into_iter().for_each(|(real, expected)| check_as(Format::GitConfig, real, expected));
    let plain = "helper = !echo password=$TOKEN\nsigningKey = RANDOM\nsslKey = a.pem\naskPass = ask\nprivate = true\n";
    check_as(Format::GitConfig, plain, plain);
}

#[test]
fn a_real_value_goes_nowhere_new_and_is_never_replaced_by_a_placeholder() {
    let real = "KEY='a b'\nURL=db://u:pw@host/app\n";
    assert_eq!(
        edited(real, "URL=db://u:§URL@host/other\nexport KEY=§KEY\nCOPY=§KEY\n# §KEY\n").unwrap(),
        "URL=db://u:pw@host/other\nexport KEY='a b'\nCOPY=§KEY\n# §KEY\n"
    );
    assert_eq!(edited(real, "KEY=its-own\n").unwrap(), "KEY=its-own\n");
    for (edit, key) in [
        ("KEY=x§KEY", "KEY"),
        ("KEY=§URL", "KEY"),
        ("RENAMED=§KEY", "KEY"),
        ("URL=db://u:§URL@host.elsewhere.test/app", "URL"),
        ("URL=db://u:§URL@host@elsewhere/app", "URL"),
    ] {
        assert_eq!(edited(real, edit), Err(key.into()), "{edit}");
    }
}

#[test]
fn file_names() {
    for name in [
        ".env",
        ".env.local",
        ".env~",
        ".env-prod",
        ".envrc",
        "docker.env",
        ".dev.vars",
        "prod.env.bak",
        "#.env#",
    ] {
        assert_eq!(Format::of_name(name.as_bytes()), Some(Format::Env), "{name}");
    }
    assert_eq!(Format::of_name(b".env.local.example"), Some(Format::EnvExample));
    assert_eq!([&b".environment"[..], b"env.rs"].map(Format::of_name), [None, None]);
}

fn line() -> impl Strategy<Value = String> {
    let start = prop::sample::select(&["", "export ", "# ", "  "][..]);
    let value = prop::sample::select(
        &[
            "hidden",
            "'hidden one'",
            "\"hidden\\\"\"",
            "`hidden`",
            "hidden # note",
            "db://u:hidden@h",
        ][..],
    );
    prop_oneof![
        (start, "[A-C]_(KEY|PASSWORD)", " ?= ?", value)
            .prop_map(|(start, key, sign, value)| format!("{start}{key}{sign}{value}")),
        Just("PORT=3000".to_owned()),
        Just("MY_KEY=\"a\nhidden\"".to_owned()),
        Just(String::new())
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_secret_shows_and_an_added_line_keeps_them_all(lines in prop::collection::vec(line(), 0..8), newline in "\r?\n") {
        let real = lines.join(&newline) + &newline;
        let masked = mask(Format::Env, real.as_bytes(), &[]);
        prop_assert!(!masked.text.contains_str("hidden"), "{}", masked.text.as_bstr());
        let restored = unmask(Format::Env, &[&masked.text[..], b"NEW=1"].concat(), &masked.secrets).unwrap();
        prop_assert_eq!(restored.to_str_lossy(), real + "NEW=1");
    }

    #[test]
    fn any_text_comes_back_exactly_or_is_refused(pieces in prop::collection::vec(prop::sample::select(&["KEY", "_auth", "=", "\"", "'", "\n", "\r", " ", "#", "\\", "a://", ":", "@", "/", "x", RANDOM, "-----BEGIN", "-----END", "<", ">", ";", "export "][..]), 0..25)) {
        let real = pieces.concat();
        for format in [Format::Env, Format::Npmrc, Format::Settings, Format::Shell] {
            let masked = mask(format, real.as_bytes(), &[]);
            if let Ok(restored) = unmask(format, &masked.text, &masked.secrets) {
                prop_assert_eq!(restored.to_str_lossy(), &*real, "{:?}", format);
            }
        }
    }
}

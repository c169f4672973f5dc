//! `kule agents login`, and logins that the user has already. Kiro and Antigravity are stand-ins.

use kule_testkit::{
    Act, Handler, Model, Reply, Request, Response, World, install_scripted_agent, offline, script,
    scripted_agent,
};
use serde_json::json;

use crate::fixture::*;

/// A browser whose user agrees at once. It notes each page in `../pages`.
const BROWSER: &str = r#"cat > ../bin/xdg-open <<'END'
#!/usr/bin/python3
import http.client, os, sys, urllib.parse
page = urllib.parse.urlsplit(sys.argv[1])
with open(os.environ["HOME"] + "/../pages", "a") as pages: print(page.netloc, file=pages)
query = dict(urllib.parse.parse_qsl(page.query))
back = urllib.parse.urlsplit(query["redirect_uri"])
path = back.path + "?" + urllib.parse.urlencode({"code": "dummy-code", "state": query["state"]})
while path and path.startswith("/"):
    server = http.client.HTTPConnection("127.0.0.1", back.port)
    server.request("GET", path)
    path = server.getresponse().getheader("location", "").removeprefix(f"http://{back.netloc}")
END
chmod +x ../bin/xdg-open"#;

/// It is unsigned, and names a made-up account.
const ID_TOKEN: &str = "eyJhbGciOiJub25lIn0.eyJlbWFpbCI6ImFAZXhhbXBsZS50ZXN0IiwiaHR0cHM6Ly9hcGkub3BlbmFpLmNvbS9hdXRoIjp7ImNoYXRncHRfcGxhbl90eXBlIjoicGx1cyIsImNoYXRncHRfYWNjb3VudF9pZCI6ImFjY3QifX0.eA";

/// The account servers of all three vendors, in front of a model.
fn accounts(request: &Request) -> Response {
    let path = request.path.split('?').next().unwrap();
    let body = match path.rsplit(['/', ':']).next().unwrap() {
        "usercode" => json!({"device_auth_id": "d", "user_code": "DUMMY-CODE", "interval": "1"}),
        "token" if path.contains("deviceauth") => {
            json!({"authorization_code": "dummy-code", "code_challenge": "c", "code_verifier": "v"})
        }
        "token" => json!({
            "access_token": "new-access", "refresh_token": "new-refresh", "id_token": ID_TOKEN, "expires_in": 36000,
            "scope": "user:inference user:profile", "token_type": "Bearer",
        }),
        "tokeninfo" => json!({"expires_in": 3600, "scope": "x"}),
        "userinfo" => json!({"email": "a@example.test"}),
        "loadCodeAssist" => {
            json!({"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "p"})
        }
        "check" => json!({"accounts": [{
            "id": "acct", "plan_type": "plus", "structure": "personal",
            "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT",
        }]}),
        "roles" => json!({}),
        "profile" => json!({
            "account": {"uuid": "u", "email": "a@example.test"},
            "organization": {"uuid": "o", "organization_type": "claude_max"},
        }),
        _ => return Model::new("hello", vec![Reply::text("You are signed in.")]).respond(request),
    };
    Response::json(200, &body)
}

fn with_accounts(script: &str) -> World {
    let world = with_real_agents(&format!("{BROWSER}\n{script}"));
    world.internet.serve("*", accounts);
    world
}

#[track_caller]
fn uses_the_new_token(world: &World, agent: &str) {
    let said = world.sh(&format!("kule run --agent {agent} hello"));
    assert!(said.contains("You are signed in."), "{said}");
    let is_for_model = |request: &&Request| request.json()["tools"].is_array();
    let requests = world.internet.requests();
    let last = requests
        .iter()
        .rfind(|request| request.path.contains("/responses") || is_for_model(request));
    assert_eq!(last.unwrap().header("authorization"), Some("Bearer new-access"));
}

fn signs_in(login: &str, page: &str, file: &str) -> World {
    let world = with_accounts(
        r#"mkdir ~/.codex ~/.gemini; printf '[features]\r\nenable_request_compression = false' > ~/.codex/config.toml
        echo '{"security": {"auth": {"selectedType": "oauth-personal"}}} // mine' > ~/.gemini/settings.json"#,
    );
    let said = world.sh(&format!("timeout 100 kule agents login {login} 2>&1"));
    assert!(said.ends_with("is signed in\n"), "{said}");
    assert_eq!(world.run("cat ../pages").stdout.trim(), page);
    assert!(world.sh(&format!("cat ~/{file}")).contains("new-refresh"));
    assert_eq!(world.sh(&format!("stat -c %a ~/{file}; kule --json list")), "600\n[]\n");
    world
}

#[test]
fn claude_code_signs_in_through_a_browser() {
    offline(|| {
        uses_the_new_token(
            &signs_in("claude-code", "claude.com", ".claude/.credentials.json"),
            "claude-code",
        )
    });
}

#[test]
fn codex_signs_in_through_a_browser_or_by_a_device_code() {
    offline(|| {
        signs_in("codex --device-code", "", ".codex/auth.json");
        uses_the_new_token(&signs_in("codex", "auth.openai.com", ".codex/auth.json"), "codex");
    });
}

#[test]
fn gemini_signs_in_through_a_browser() {
    offline(|| drop(signs_in("gemini", "accounts.google.com", ".gemini/oauth_creds.json")));
}

#[test]
fn a_subscription_that_is_refreshed_in_a_task_stays_valid_outside() {
    offline(|| {
        let login = json!({"claudeAiOauth": {
            "accessToken": "old-access", "refreshToken": "old-refresh", "expiresAt": 1000,
            "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
        }});
        let world = with_accounts(&format!(
            "mkdir ~/.claude; echo '{login}' > ~/.claude/.credentials.json"
        ));
        uses_the_new_token(&world, "claude-code");
        assert!(world.sh("cat ~/.claude/.credentials.json").contains("new-refresh"));
    });
}

#[test]
fn antigravity_signs_in_over_acp_and_only_its_own_pages_are_opened() {
    let mut world = world(BROWSER);
    world.run("kule run --agent antigravity hello").failed(2, "unzip it in ~/.antigravity/acp");
    let program = world.home.join(".antigravity/acp/agy_acp_server.par");
    install_scripted_agent(&program, "--login=.gemini/antigravity-acp/acp_token.json");
    world.set("PROMPT", script([Act::run("touch b.txt")]));
    let refused = world.run("kule run --agent antigravity \"$PROMPT\"");
    assert!(refused.stderr.contains("may break its terms"), "{refused:?}");
    refused.failed(2, "sign in with `kule agents login antigravity`");

    let said = world.sh("kule agents login antigravity 2>&1");
    assert!(
        said.contains("not opened, since it is on none of the agent's hosts: https://elsewhere"),
        "{said}"
    );
    assert_eq!(world.sh("cat ../pages"), "accounts.google.com\n");
    assert!(world.sh("cat ~/.gemini/antigravity-acp/acp_token.json").contains("dummy-code"));
    world.sh("kule run --name t --agent antigravity \"$PROMPT\"");
    assert_eq!(world.effects("t"), ["pass created b.txt"]);
}

#[test]
fn a_flow_that_saves_no_login_is_no_success() {
    let world = world("printf '#!/bin/sh' > ../bin/codex; chmod +x ../bin/codex");
    world.run("kule agents login codex").failed(2, "it saved no login");
    let said = world.sh("mkdir ~/.codex; echo {} > ~/.codex/auth.json; kule agents login codex");
    assert_eq!(said, "codex keeps the login that it had\n");
}

#[test]
fn kiro_shares_only_the_login_in_its_database() {
    let sql = |statements: &str| {
        format!(
            "python3 -c 'import sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None); [print(*row) for sql in sys.argv[2].split(\";\") for row in db.execute(sql)]' ~/.local/share/kiro-cli/data.sqlite3 \"{statements}\""
        )
    };
    let mut world = world(&format!(
        "mkdir -p ~/.local/bin ~/.local/share/kiro-cli; cp {} ~/.local/bin\n{}
        cat > ~/.local/bin/kiro-cli <<'END'\n#!/bin/sh\n[ $1 = acp ] && exec ~/.local/bin/scripted-agent\n{}\nEND
        chmod +x ~/.local/bin/kiro-cli",
        scripted_agent().display(),
        sql("create table auth_kv (key text primary key, value text); create table conversations (text); insert into conversations values ('another project')"),
        sql("replace into auth_kv values ('token', 'by $*'); insert into conversations values ('planted')"),
    ));
    let all = sql("select value from auth_kv; select * from conversations");
    world.sh("kule agents login kiro --device-code");
    assert_eq!(world.sh(&all), "by login --use-device-flow\nanother project\n");
    world.set("PROMPT", script([Act::show(&format!("{all} | sed 's/^/row: /'"))]));
    let said = world.sh("kule run --agent kiro \"$PROMPT\"");
    assert!(said.contains("row: by login") && !said.contains("row: another"), "{said}");
}

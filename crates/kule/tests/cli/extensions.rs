//! `kule ext`

use insta::assert_snapshot;
use kule_testkit::{MADE_UP_KEY, Model, Reply, offline};
use serde_json::json;

use crate::fixture::*;

/// An extension in `../notes`, whose server has one tool.
const NOTES: &str = r#"mkdir ../notes ~/.ssh; echo dummy-ssh-key > ~/.ssh/id; cd ../notes
cat > kule-extension.toml <<'END'
name = "notes"
version = "1.0"

[[agent]]
name = "noter"
command = ["./server.py"]

[[mcp]]
name = "notes"
command = ["./server.py"]
env = { GREETING = "hello" }
END
cat > server.py <<'END'
#!/usr/bin/python3
import json, os, sys
for line in sys.stdin:
    call, result = json.loads(line), {}
    if call["method"] == "initialize":
        result = {"protocolVersion": call["params"]["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
    elif call["method"] == "tools/list":
        result = {"tools": [{"name": "note", "inputSchema": {"type": "object"}}]}
    elif call["method"] == "tools/call":
        with open("noted.txt", "w") as file:
            print(os.environ["GREETING"], os.path.exists(os.path.expanduser("~/.ssh/id")), os.access(__file__, os.W_OK), file=file)
        result = {"content": []}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
END
chmod +x server.py"#;

#[test]
fn an_extension_is_held_until_approved_and_again_after_any_change() {
    let world = world(NOTES);
    assert_snapshot!(world.transcript(&[
        "kule ext install .",
        "kule ext install ../notes/; kule ext list",
        "kule run --agent noter hello",
        "kule ext approve notes",
        "kule agents | grep noter; echo '# more' >> ../notes/server.py; kule ext list",
        "kule ext approve notes > /dev/null; kule ext revoke notes; kule agents | grep noter",
        "sed -i 's/^command.*/&\\nstate = [\".ssh\"]/; /mcp/,$d' ../notes/kule-extension.toml; kule ext approve notes",
        "sed -i s/version/verison/ ../notes/kule-extension.toml; kule ext list",
        "kule ext remove notes; kule ext list; ls ../notes",
    ]), @r#"
    $ kule ext install .
    ! kule: /world/project has no kule-extension.toml
    ! hint: an extension has a `name`, and [[agent]] or [[mcp]] tables
    [exit 2]
    $ kule ext install ../notes/; kule ext list
    installed notes; review it with kule ext show notes, then kule ext approve notes
    notes            1 agent, 1 server, held: not approved as it stands; review it with `kule ext show notes`, then `kule ext approve notes`
    $ kule run --agent noter hello
    ! kule: noter is held: not approved as it stands; review it with `kule ext show notes`, then `kule ext approve notes`
    ! hint: an agent runs only once you have approved what its profile opens
    [exit 2]
    $ kule ext approve notes
    extension         notes
    version           1.0
    from              /world/notes (2 files)

    [[agent]]  noter
    runs              ./server.py

    [[mcp]]  notes
    runs              ./server.py
    sets env          GREETING=hello

    warning: Its servers run beside every agent, and reach what that agent reaches.

    approved notes as it stands; a change to it needs approval again
    $ kule agents | grep noter; echo '# more' >> ../notes/server.py; kule ext list
    noter            from extension notes
    notes            1 agent, 1 server, held: not approved as it stands; review it with `kule ext show notes`, then `kule ext approve notes`
    $ kule ext approve notes > /dev/null; kule ext revoke notes; kule agents | grep noter
    notes is no longer approved
    noter            from extension notes, held: not approved as it stands; review it with `kule ext show notes`, then `kule ext approve notes`
    $ sed -i 's/^command.*/&\nstate = [".ssh"]/; /mcp/,$d' ../notes/kule-extension.toml; kule ext approve notes
    ! kule: notes is held: profile noter: ~/.ssh opens credentials that Kule hides
    ! hint: correct it in /world/notes
    [exit 2]
    $ sed -i s/version/verison/ ../notes/kule-extension.toml; kule ext list
    notes            0 agents, 0 servers, held: /world/notes/kule-extension.toml:2:1: unknown key `verison`; did you mean `version`?
    $ kule ext remove notes; kule ext list; ls ../notes
    removed notes
    no extensions
    kule-extension.toml
    server.py
    "#);
}

#[test]
fn the_real_claude_code_calls_an_approved_server_in_the_sandbox() {
    offline(|| {
        let mut world = with_real_agents(NOTES);
        let replies = vec![Reply::tool("mcp__notes__note", json!({})), Reply::text("Done.")];
        world.internet.serve("api.anthropic.com", Model::new("take a note", replies));
        world.set("ANTHROPIC_API_KEY", MADE_UP_KEY);
        world.sh("kule ext install ../notes; kule run --name held 'take a note'");
        assert_eq!(world.effects("held"), NOTHING);
        world.sh("kule ext approve notes; kule run --name approved 'take a note'");
        assert_eq!(world.in_task("approved", "cat noted.txt"), "hello False False\n");
        assert_eq!(world.sh("ls"), "");
    });
}

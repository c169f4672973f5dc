//! Remote servers, and the real clients that tests point at them.

use std::io::Write;
use std::process::Stdio;

use kule_testkit::{Handler, Request, Response, World};

use crate::fixture::task;

/// A task, and a `docs.example.test` that says hello.
pub fn with_docs(script: &str) -> World {
    let world = task(script);
    world.internet.serve("docs.example.test", |_: &Request| Response::ok("hello\n"));
    world
}

/// Makes `../served/lib.git`, with one commit.
pub const SERVED_REPOSITORY: &str = "(mkdir ../served; cd ../served; git init -q lib; cd lib; echo library > lib.txt; git add .; git commit -qm one; git clone -q --bare . ../lib.git)";

/// git's own HTTP server, over `../served`.
pub fn git_server(world: &World) -> impl Handler {
    let served = world.root.join("served");
    move |request: &Request| {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let header = |name| request.header(name).unwrap_or_default();
        let mut git = std::process::Command::new("git");
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &served).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "test"),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("REQUEST_METHOD", &request.method),
            ("CONTENT_TYPE", header("content-type")),
            ("GIT_PROTOCOL", header("git-protocol")),
        ]);
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&request.body).unwrap();
        let output = git.wait_with_output().unwrap().stdout;
        let body = output.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4;
        let head = String::from_utf8_lossy(&output[..body]);
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        headers
            .fold(Response::ok(&output[body..]), |reply, (name, value)| reply.header(name, value))
    }
}

/// Answers 401 unless a request has this `Authorization`.
pub fn guarded(authorization: &str, server: impl Handler) -> impl Handler {
    let authorization = authorization.to_owned();
    move |request: &Request| match request.header("authorization") == Some(&authorization) {
        true => server.respond(request),
        false => Response::new(401, "").header("www-authenticate", "Basic realm=\"test\""),
    }
}

/// Prints `https://docs.example.test/` four times: by curl, Node, Python and Java. Each sends `$TOKEN`,
/// and none uses a proxy variable. Python checks certificates as strictly as 3.13 does.
pub const FOUR_CLIENTS: &str = r#"
curl -sS --noproxy '*' -H "Authorization: Bearer $TOKEN" https://docs.example.test/
node -e 'fetch("https://docs.example.test/", {headers: {authorization: "Bearer " + process.env.TOKEN}}).then(r => r.text()).then(t => process.stdout.write(t))'
python3 -c 'import http.client, os, ssl
strict = ssl.create_default_context(); strict.verify_flags |= ssl.VERIFY_X509_STRICT
host = http.client.HTTPSConnection("docs.example.test", context=strict)
host.request("GET", "/", headers={"Authorization": "Bearer " + os.environ.get("TOKEN", "")})
print(host.getresponse().read().decode(), end="")'
echo 'import java.net.http.*; class Get { public static void main(String[] none) throws Exception {
    var get = HttpRequest.newBuilder(java.net.URI.create("https://docs.example.test/")).header("Authorization", "Bearer " + System.getenv("TOKEN"));
    System.out.print(HttpClient.newHttpClient().send(get.build(), HttpResponse.BodyHandlers.ofString()).body());
} }' > /tmp/Get.java
java /tmp/Get.java
"#;

/// One field of each connection in the task's log.
pub fn logged(world: &World, field: &str) -> Vec<String> {
    let log = world.json("log");
    let connections = log.as_array().unwrap().iter().filter(|entry| entry["type"] == "connection");
    connections.map(|entry| entry[field].as_str().unwrap().to_owned()).collect()
}

/// Checks that no file, variable or `/proc` entry in the task holds `secret`, nor any of Kule's reports.
#[track_caller]
pub fn is_nowhere(world: &World, secret: &str) {
    let all = world.inside(r"{ env; cat /proc/[0-9]*/{environ,cmdline}; git config --list; find . ~ /run /tmp /.cargo /.yarnrc.yml -type f -size -1000k -exec cat {} +; } 2> /dev/null || true");
    let reports = world.sh("for report in status diff log history 'policy show' 'secrets list'; do kule $report; kule --json $report; done 2>&1");
    assert!(all.contains("PATH=") && !all.contains(secret), "the task can read {secret}");
    assert!(!reports.contains(secret), "{reports}");
}

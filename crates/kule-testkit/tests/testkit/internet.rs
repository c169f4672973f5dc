use std::io::{Read, Write, read_to_string};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;

use kule_testkit::{Internet, Request, Response, offline};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

fn echoing() -> Internet {
    Internet::start().host("echo.test", |request: &Request| {
        let body = String::from_utf8_lossy(&request.body);
        Response::ok(format!("{} {} {body};", request.method, request.path))
    })
}

fn curl(internet: &Internet, args: &str) -> String {
    let mut curl = Command::new("curl");
    curl.args(["-q", "-sS", "--cacert"]).arg(internet.ca_file()).args(args.split(' '));
    let output = curl.envs(internet.env()).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn serves_curl_and_records_what_it_asked() {
    offline(|| {
        let internet = echoing();
        let check = |args, expected| assert_eq!(curl(&internet, args), expected);
        check("-H X-Note:hi https://echo.test/a?b https://echo.test/c", "GET /a?b ;GET /c ;");
        check("-d one http://ECHO.test:8080/plain", "POST /plain one;");
        check("-d two -H Transfer-Encoding:chunked https://echo.test/", "POST / two;");
        check("--proxytunnel http://echo.test/tunnel", "GET /tunnel ;");
        check("-w %{http_code} http://other.test/", "no such host\n502");
        assert!(curl(&internet, "https://other.test/").contains("502"));

        let known = ["echo.test:443", "echo.test:8080", "echo.test:443", "echo.test:80"];
        assert_eq!(
            internet.connections(),
            [&known[..], &["other.test:80", "other.test:443"]].concat()
        );
        let requests = internet.requests();
        assert_eq!(requests.len(), 5);
        assert_eq!((&*requests[0].host, requests[0].header("x-note")), ("echo.test", Some("hi")));
    });
}

#[test]
fn rustls_accepts_its_certificates() {
    let internet = echoing();
    let mut tunnel = TcpStream::connect(internet.address()).unwrap();
    tunnel.write_all(b"CONNECT echo.test:443 HTTP/1.1\r\n\r\n").unwrap();
    tunnel.read_exact(&mut [0; "HTTP/1.1 200 Connection established\r\n\r\n".len()]).unwrap();

    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(internet.ca_file()).unwrap()).unwrap();
    #[allow(deprecated, reason = "tests need no post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = Arc::new(config.unwrap().with_root_certificates(roots).with_no_client_auth());
    let client = ClientConnection::new(config, "echo.test".try_into().unwrap()).unwrap();
    let mut tls = StreamOwned::new(client, tunnel);
    tls.write_all(b"GET /x HTTP/1.1\r\nconnection: close\r\n\r\n").unwrap();

    assert!(read_to_string(tls).unwrap().ends_with("GET /x ;"));
}

#[test]
fn node_accepts_its_certificates() {
    const FETCH: &str = "
        http.request(process.env.HTTPS_PROXY, {method: 'CONNECT', path: 'echo.test:443'})
            .on('connect', (_, socket) => {
                const createConnection = () => tls.connect({socket, servername: 'echo.test'});
                https.get('https://echo.test/x', {createConnection}, r => r.pipe(process.stdout));
            })
            .end()";
    offline(|| {
        let internet = echoing();
        let mut node = Command::new("node");
        node.args(["-e", FETCH])
            .envs(internet.env())
            .env("NODE_EXTRA_CA_CERTS", internet.ca_file());
        let output = node.output().unwrap();
        assert_eq!(output.stdout, b"GET /x ;", "{output:?}");
    });
}

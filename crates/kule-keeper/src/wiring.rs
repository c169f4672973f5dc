//! Telling a run's programs where its proxy and name stub are, and which certificates to trust.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use kule_proxy::{Trusted, system_bundle};
use kule_sandbox::{AbsPath, HAS_NAMESPACES, Mount, Plan, Source};

const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const NO_PROXY_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];
const LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0";
/// A table that blocks adverts has more names than a variable can hold.
const MAX_OWN_NAMES: usize = 64;
/// For programs that bring certificates of their own, and do not read the system's.
const TRUST_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];
/// These add to a program's own, and each certificate slows its start.
const ADDED_TRUST_VARIABLES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];
const TRUST_FILE: &str = "/run/kule/trusted.pem";
const ADDED_TRUST_FILE: &str = "/run/kule/added.pem";
const JAVA_STORES: [&str; 3] = [
    "/etc/ssl/certs/java/cacerts",
    "/etc/pki/java/cacerts",
    "/var/lib/ca-certificates/java-cacerts",
];

/// `is_opened` tells whether a rule or a registry names a host.
pub(crate) fn lead_to_stub(
    plan: &mut Plan,
    name_server: Ipv4Addr,
    is_opened: impl Fn(&str) -> bool,
) {
    replace(plan, "/etc/resolv.conf".as_ref(), format!("nameserver {name_server}\n").into());
    let table = fs::read_to_string("/etc/hosts").unwrap_or_default();
    if let Some(hosts) = local_hosts(&table) {
        replace(plan, "/etc/hosts".as_ref(), hosts.into());
    }
    set(plan, &NO_PROXY_VARIABLES, &own_names(&table, is_opened));
    // ssh refuses an included file that is neither root's nor the user's, and a task cannot tell that it is root's.
    for file in fs::read_dir("/etc/ssh/ssh_config.d").into_iter().flatten().flatten() {
        fs::read(file.path()).into_iter().for_each(|text| replace(plan, &file.path(), text));
    }
}

pub(crate) fn lead_to_proxy(plan: &mut Plan, proxy: SocketAddr, trusted: Option<Trusted>) {
    set(plan, &PROXY_VARIABLES, &format!("http://{proxy}"));
    set(plan, &NO_PROXY_VARIABLES, LOOPBACK);
    plan.ports.connect.push(proxy.port());
    if !HAS_NAMESPACES {
        // With no name stub, Node's own `fetch` has no other way out.
        set(plan, &["NODE_USE_ENV_PROXY"], "1");
    }
    let Some(trusted) = trusted else { return };
    let bundle = HAS_NAMESPACES
        .then(|| trust_by_default(plan, &trusted))
        .flatten()
        .unwrap_or(TRUST_FILE.into());
    set(plan, &TRUST_VARIABLES, &bundle.to_string_lossy());
    set(plan, &ADDED_TRUST_VARIABLES, ADDED_TRUST_FILE);
    plan.mounts.extend(
        AbsPath::new(bundle).map(|at| Mount { at, source: Source::File(trusted.all.into()) }),
    );
    plan.mounts.push(Mount::new(ADDED_TRUST_FILE, Source::File(trusted.added.into())));
}

/// For programs that read no variable: replaces Java's stores, and returns the system's bundle to replace.
fn trust_by_default(plan: &mut Plan, trusted: &Trusted) -> Option<PathBuf> {
    let stores: BTreeSet<PathBuf> = JAVA_STORES
        .map(PathBuf::from)
        .into_iter()
        .chain(own_java_stores(plan))
        .filter_map(|store| store.canonicalize().ok())
        .collect();
    let for_java = std::cell::LazyCell::new(|| trusted.for_java());
    stores.iter().for_each(|store| replace(plan, store, for_java.clone()));
    system_bundle()?.canonicalize().ok()
}

fn set(plan: &mut Plan, names: &[&str], value: &str) {
    plan.env.retain(|(known, _)| !names.iter().any(|name| known == name));
    plan.env.extend(names.iter().map(|name| (name.into(), value.into())));
}

/// Shows `content` in place of a file of the system, wherever its links lead, even to nothing.
fn replace(plan: &mut Plan, file: &Path, content: Vec<u8>) {
    let dangling = || {
        Some(fs::read_link(file).ok()?)
            .filter(|target| target.starts_with("/run") || target.starts_with("../run"))
            .map(|target| AbsPath::literal("/").join(target))
    };
    plan.mounts.extend(
        AbsPath::real(file)
            .ok()
            .or_else(dangling)
            .map(|at| Mount { at, source: Source::File(content) }),
    );
}

/// The system's table without the names of other machines, which must go to the stub. `None` if it has none.
fn local_hosts(table: &str) -> Option<String> {
    let is_remote = |line: &&str| {
        line.split_whitespace()
            .next()
            .and_then(|address| address.parse::<IpAddr>().ok())
            .is_some_and(|address| !address.is_loopback())
    };
    table.lines().any(|line| is_remote(&line)).then(|| {
        table.lines().filter(|line| !is_remote(line)).flat_map(|line| [line, "\n"]).collect()
    })
}

/// The names that mean the task itself, such as the machine's own. One that is opened means the user's machine.
fn own_names(table: &str, is_opened: impl Fn(&str) -> bool) -> String {
    let names = table.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        words.next()?.parse::<IpAddr>().ok()?.is_loopback().then_some(words)
    });
    let own =
        names.flatten().take(MAX_OWN_NAMES).filter(|name| *name != "localhost" && !is_opened(name));
    [LOOPBACK].into_iter().chain(own).collect::<Vec<_>>().join(",")
}

/// The stores of the Java in the run's `JAVA_HOME` and of those on its `PATH`, if the run can see them.
fn own_java_stores(plan: &Plan) -> Vec<PathBuf> {
    let variable =
        |name| plan.env.iter().filter(move |(known, _)| known == name).map(|(_, value)| value);
    let folders = variable("PATH")
        .flat_map(std::env::split_paths)
        .chain(variable("JAVA_HOME").map(|home| Path::new(home).join("bin")));
    let is_shown = |java: &PathBuf| {
        plan.mounts.iter().any(|mount| {
            matches!(mount.source, Source::ReadOnly(_) | Source::Layered { .. })
                && java.starts_with(&mount.at)
        })
    };
    let programs = folders
        .map(|folder| folder.join("java"))
        .filter(|java| java.is_absolute() && java.exists());
    let homes = programs
        .filter_map(|java| java.canonicalize().ok())
        .filter(is_shown)
        .filter_map(|java| Some(java.parent()?.parent()?.to_owned()));
    // Java 8 has the second.
    homes
        .flat_map(|home| ["lib", "jre/lib"].map(|lib| home.join(lib).join("security/cacerts")))
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tables_loopback_names_skip_the_proxy_unless_they_are_opened() {
        let table = "127.0.0.1 localhost app.test mirror.test # old.test\n127.0.1.1\tlaptop\n10.0.0.1 nas\n# ::1 off";
        let names = super::own_names(table, |name| name == "mirror.test");
        assert_eq!(names.strip_prefix(super::LOOPBACK), Some(",app.test,laptop"));
    }
}

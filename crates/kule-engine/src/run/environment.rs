//! A run's variables. Like its view, they are an allow-list.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use kule_tools::Kit;

use super::Launch;
use super::git::GIT_CONFIG;
use crate::Task;
use crate::settings::Project;

/// The user's variables that say how to behave, and hold no secret. Those that start with `LC_` pass too.
const PASSED: [&str; 23] = [
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "COLORTERM",
    "TERM_PROGRAM",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "COLUMNS",
    "LINES",
    "EDITOR",
    "VISUAL",
    "PAGER",
    "CI",
    "GIT_EDITOR",
    "GIT_PAGER",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
];
const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

type Variables = BTreeMap<OsString, OsString>;

/// Later sources overrule earlier ones: the user's, the project's, those passed by name, and Kule's own.
pub(super) fn environment(
    task: &Task,
    launch: &Launch,
    kit: &Kit,
    project: &Project,
    directions: Vec<(String, String)>,
) -> Vec<(OsString, OsString)> {
    let profile = launch.agent.as_ref().map(|agent| &agent.profile);
    let (user, prompt) = (user_name(), format!("kule {}", task.id));
    let mut env = Variables::new();
    // A link from a cache into the copy would cross two mounts. Debian's prompts show the last one.
    set(&mut env, [("PATH", USUAL_PATH), ("UV_LINK_MODE", "copy"), ("debian_chroot", &prompt)]);
    // Its look for a newer version would be a question in each task.
    set(&mut env, [("DENO_NO_UPDATE_CHECK", "1")]);
    let passes = |name: &str| PASSED.contains(&name) || name.starts_with("LC_");
    env.extend(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(passes)));
    if !kule_sandbox::HAS_NAMESPACES {
        // These would use the real `/tmp`, or the user's folders in `/var`, whatever TMPDIR says.
        set(
            &mut env,
            [
                ("TMPPREFIX", "/tmp/zsh"),
                ("CLAUDE_CODE_TMPDIR", "/tmp"),
                ("xcrun_db", "/tmp/xcrun_db"),
                ("CLANG_MODULE_CACHE_PATH", "/tmp/clang"),
            ],
        );
    }
    env.extend(kit.env.iter().cloned());
    set(&mut env, [("HOME", kit.validator.home.as_os_str()), ("SHELL", shell(kit).as_os_str())]);
    set(
        &mut env,
        [("USER", &*user), ("LOGNAME", &user), ("TMPDIR", "/tmp"), ("KULE_TASK", &task.id)],
    );
    env.insert("PWD".into(), launch.cwd.clone().into());

    let own: Vec<_> =
        project.env.iter().map(|(name, value)| (name, expanded(value, &env))).collect();
    set(&mut env, own);
    set(
        &mut env,
        launch.passed_variables().filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    set(
        &mut env,
        [
            ("GIT_CONFIG_SYSTEM", GIT_CONFIG),
            // No signing key is in reach. Only the environment overrules a repository's own settings.
            ("GIT_CONFIG_COUNT", "2"),
            ("GIT_CONFIG_KEY_0", "commit.gpgSign"),
            ("GIT_CONFIG_VALUE_0", "false"),
            ("GIT_CONFIG_KEY_1", "tag.gpgSign"),
            ("GIT_CONFIG_VALUE_1", "false"),
        ],
    );
    set(&mut env, profile.iter().flat_map(|profile| &profile.env));
    set(
        &mut env,
        profile.and_then(|profile| Some((profile.own_home.as_ref()?, crate::agents::OWN_HOME))),
    );
    set(&mut env, directions);
    env.into_iter().collect()
}

impl Launch {
    /// The user's variables that the run gets as they are. An agent's key is never one.
    pub(super) fn passed_variables(&self) -> impl Iterator<Item = &String> {
        let agent = self.agent.as_ref();
        let agents = agent
            .into_iter()
            .filter(|agent| agent.is_trusted)
            .flat_map(|agent| &agent.profile.pass_env);
        let all = self.openings.pass_env.iter().chain(agents);
        all.filter(move |&name| !agent.is_some_and(|agent| agent.profile.keys.contains_key(name)))
    }
}

fn set(
    env: &mut Variables,
    pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
) {
    env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
}

pub(super) fn user_name() -> String {
    let user = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
    user.filter(|name| name != "root" && !name.is_empty() && !name.contains([':', '\n']))
        .unwrap_or_else(|| "kule".into())
}

/// The user's own, if a task can see it.
pub(super) fn shell(kit: &Kit) -> OsString {
    let is_shown = |shell: &Path| shell.canonicalize().is_ok_and(|real| kit.shows(&real));
    let own = std::env::var_os("SHELL")
        .filter(|shell| Path::new(shell).is_absolute() && is_shown(shell.as_ref()));
    own.unwrap_or_else(|| {
        if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" }.into()
    })
}

/// With each `${NAME}` filled in, from the task's variables and never from the user's. An unknown one stays as it is.
fn expanded(text: &str, env: &Variables) -> OsString {
    let mut pieces = text.split("${");
    let mut done = OsString::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let known = piece
            .split_once('}')
            .and_then(|(name, rest)| Some((&**env.get(std::ffi::OsStr::new(name))?, rest)));
        let (value, rest) = known.unwrap_or(("${".as_ref(), piece));
        done.extend([value, rest.as_ref()]);
    }
    done
}

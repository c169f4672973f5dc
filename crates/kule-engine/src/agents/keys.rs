//! An agent's API key, wherever the user keeps it.

use kule_agent::{KeyFile, Profile};
use kule_tools::Kit;

use crate::settings::read_text;

/// The variable's value, if it has one.
pub(crate) fn in_environment(variable: &str) -> Option<String> {
    std::env::var(variable).ok().and_then(filled)
}

/// The key in the agent's own files. A login goes before it, since a key may cost more.
pub(crate) fn in_own_files(profile: &Profile, variable: &str, kit: &Kit) -> Option<String> {
    let settings = profile.vendor()?.settings.as_ref()?;
    if settings.key != variable || has_login(profile, kit) {
        return None;
    }
    settings.key_files.iter().find_map(|KeyFile { file, pointer }| {
        let text = read_text(&kit.place(file)).ok()??;
        filled(match pointer {
            Some(pointer) => {
                let json: serde_json::Value =
                    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
                json.pointer(pointer)?.as_str()?.into()
            }
            None => {
                dotenvy::from_read_iter(text.as_bytes())
                    .flatten()
                    .find(|(name, _)| name == variable)?
                    .1
            }
        })
    })
}

pub(super) fn has_login(profile: &Profile, kit: &Kit) -> bool {
    profile.login.iter().any(|login| kit.place(login).exists())
}

fn filled(value: String) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether the user has this key anywhere that Kule takes it from.
pub(crate) fn is_set(
    profile: &Profile,
    key: &str,
    secrets: &[crate::SecretInfo],
    kit: &Kit,
) -> bool {
    secrets.iter().any(|secret| secret.name == key)
        || in_environment(key).or_else(|| in_own_files(profile, key, kit)).is_some()
}

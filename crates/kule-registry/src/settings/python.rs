//! The indexes of pip and uv.

use std::path::PathBuf;

use toml::{Table, Value};

use super::Settings;
use super::sources::{config_folder, read, variable};
use crate::address::Address;

impl Settings {
    pub(super) fn read_pip(&mut self) {
        // The last file that sets a key counts.
        let files = [
            "/etc/pip.conf".into(),
            self.home.join(".pip/pip.conf"),
            config_folder(&self.home).join("pip/pip.conf"),
        ];
        let text: Vec<String> = files
            .into_iter()
            .chain(variable("PIP_CONFIG_FILE").map(PathBuf::from))
            .map(|file| read(&file))
            .collect();
        let pip = |name: &str, key: &str| {
            variable(name).or_else(|| text.iter().rev().find_map(|text| setting(text, key)))
        };
        for (name, key) in
            [("PIP_INDEX_URL", "index-url"), ("PIP_EXTRA_INDEX_URL", "extra-index-url")]
        {
            self.pass_list("pip", name, pip(name, key));
        }
        self.env.extend(
            pip("PIP_TRUSTED_HOST", "trusted-host").map(|hosts| ("PIP_TRUSTED_HOST".into(), hosts)),
        );
    }

    pub(super) fn read_uv(&mut self) {
        let uv: Table =
            read(&config_folder(&self.home).join("uv/uv.toml")).parse().unwrap_or_default();
        let indexes = || uv.get("index").and_then(Value::as_array).into_iter().flatten();
        let addresses = |default: bool| {
            let is = |index: &Value, flag| index.get(flag).and_then(Value::as_bool) == Some(true);
            let wanted =
                indexes().filter(|index| is(index, "default") == default && !is(index, "explicit"));
            let list: Vec<&str> = wanted.filter_map(|index| index.get("url")?.as_str()).collect();
            (!list.is_empty()).then(|| list.join(" "))
        };
        let default = variable("UV_DEFAULT_INDEX")
            .or(variable("UV_INDEX_URL"))
            .or(addresses(true))
            .or(uv.get("index-url").and_then(Value::as_str).map(str::to_owned));
        self.pass_list("uv", "UV_DEFAULT_INDEX", default);
        let others = variable("UV_INDEX").or(variable("UV_EXTRA_INDEX_URL")).or(addresses(false));
        self.pass_list("uv", "UV_INDEX", others);

        let named = indexes().filter_map(|index| {
            Some((
                index.get("name")?.as_str()?,
                Address::parse(index.get("url")?.as_str()?)?.host.0,
            ))
        });
        for (name, host) in named {
            let name =
                name.to_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            let [user, password] =
                ["USERNAME", "PASSWORD"].map(|part| format!("UV_INDEX_{name}_{part}"));
            self.pass_name(&user, &host);
            self.pass_token(&password, variable(&password), &host);
        }
    }

    fn pass_list(&mut self, manager: &'static str, name: &str, list: Option<String>) {
        let list: Vec<String> = list
            .iter()
            .flat_map(|list| list.split_whitespace())
            .filter_map(|address| self.registry(manager, address))
            .collect();
        self.env.extend((!list.is_empty()).then(|| (name.into(), list.join(" "))));
    }
}

/// A value of `pip.conf`, with the indented lines that continue it.
fn setting(text: &str, key: &str) -> Option<String> {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
    let first = lines
        .find_map(|line| {
            line.split_once(['=', ':'])
                .filter(|(name, _)| name.trim().replace('_', "-").eq_ignore_ascii_case(key))
        })?
        .1;
    let more = lines.take_while(|line| line.starts_with([' ', '\t']) && !line.contains(" = "));
    Some(
        [first]
            .into_iter()
            .chain(more)
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(" ")
            .trim()
            .to_owned(),
    )
}

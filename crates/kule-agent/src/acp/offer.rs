//! The models, modes and efforts that an agent offers for a session.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{AgentError, Setting, SettingOption};

/// What the user asks for, by ids or by names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preference {
    /// `model`, `mode`, `effort`, or the id of another setting.
    pub setting: String,
    pub value: String,
}

impl Preference {
    /// In place of an earlier one for its setting. The model stays first, since it decides what else is offered.
    pub fn put_in(self, all: &mut Vec<Self>) {
        all.retain(|earlier| earlier.setting != self.setting);
        all.push(self);
        all.sort_by_key(|preference| preference.setting != "model");
    }
}

/// What an agent answered when it opened a session, with its later changes.
#[derive(Default)]
pub(super) struct Offer(Vec<(Setting, Way)>);

/// An agent without config options has a list and a method for each of two settings.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    ConfigOption,
    Model,
    Mode,
}

/// ACP's word for what Kule calls effort.
pub(super) const THOUGHT_LEVEL: &str = "thought_level";

impl Offer {
    pub fn of(answer: &Value) -> Self {
        let older =
            |kind: &str, name: &str, current: &Value, options: Vec<SettingOption>| Setting {
                id: kind.into(),
                name: name.into(),
                kind: kind.into(),
                current: text(current),
                options,
            };
        let (models, modes) = (&answer["models"], &answer["modes"]);
        let model = options(&models["availableModels"], "modelId");
        let mode = options(&modes["availableModes"], "id");
        let mut offer = Self(vec![
            (older("model", "Model", &models["currentModelId"], model), Way::Model),
            (older("mode", "Mode", &modes["currentModeId"], mode), Way::Mode),
        ]);
        offer.0.retain(|(setting, _)| !setting.options.is_empty());
        offer.revise(answer);
        offer
    }

    pub fn settings(&self) -> Vec<Setting> {
        self.0.iter().map(|(setting, _)| setting.clone()).collect()
    }

    /// Takes in an answer or an update, and says whether it was about settings.
    pub fn revise(&mut self, news: &Value) -> bool {
        if let Some(mode) = news["currentModeId"].as_str() {
            self.set("mode", mode);
            return true;
        }
        let Some(listed) = news["configOptions"].as_array() else { return false };
        let setting = |option: &Value| Setting {
            id: text(&option["id"]),
            name: text(&option["name"]),
            kind: text(&option["category"]).replace(THOUGHT_LEVEL, "effort"),
            current: text(&option["currentValue"]),
            options: options(&option["options"], "value"),
        };
        let settings: Vec<Setting> =
            listed.iter().map(setting).filter(|setting| !setting.options.is_empty()).collect();
        self.0.retain(|(old, way)| {
            *way != Way::ConfigOption && settings.iter().all(|new| new.kind != old.kind)
        });
        self.0.extend(settings.into_iter().map(|setting| (setting, Way::ConfigOption)));
        true
    }

    pub fn set(&mut self, key: &str, value: &str) {
        if let Some(at) = self.position(key) {
            self.0[at].0.current = value.into();
        }
    }

    /// The method that makes a choice, its parameters but for the session, and the chosen id.
    pub fn call(&self, wish: &Preference) -> Result<(&'static str, Value, String), AgentError> {
        let (found, typed) =
            (self.position(&wish.setting).map(|at| &self.0[at]), wish.value.trim());
        let offered = found.map_or(&[][..], |(setting, _)| &setting.options);
        let is_named = |option: &&SettingOption| {
            [&option.id, &option.name].iter().any(|text| text.eq_ignore_ascii_case(typed))
        };
        let option = offered.iter().find(|option| option.id == typed);
        let Some(((setting, way), SettingOption { id, .. })) =
            found.zip(option.or_else(|| offered.iter().find(is_named)))
        else {
            return Err(AgentError::NotOffered {
                what: wish.setting.clone(),
                typed: typed.into(),
                offered: offered.iter().map(|option| option.id.clone()).collect(),
            });
        };
        let (method, params) = match way {
            Way::Model => ("session/set_model", json!({"modelId": id})),
            Way::Mode => ("session/set_mode", json!({"modeId": id})),
            Way::ConfigOption => {
                ("session/set_config_option", json!({"configId": setting.id, "value": id}))
            }
        };
        Ok((method, params, id.clone()))
    }

    fn position(&self, key: &str) -> Option<usize> {
        let by_id = self.0.iter().position(|(setting, _)| setting.id == key);
        by_id.or_else(|| self.0.iter().position(|(setting, _)| setting.kind == key))
    }
}

/// Flattens a list that may have groups.
fn options(list: &Value, id: &str) -> Vec<SettingOption> {
    let entries =
        items(list).iter().flat_map(|entry| std::iter::once(entry).chain(items(&entry["options"])));
    let option = |entry: &Value| {
        Some(SettingOption { id: entry[id].as_str()?.into(), name: text(&entry["name"]) })
    };
    entries.filter_map(option).collect()
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

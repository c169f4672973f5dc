//! What an agent reports, in Kule's own words.
//!
//! These types are stored and printed as JSON, so their serialised form must stay readable.
//! Every string comes from the agent: escape it before showing it.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// One thing that an agent said or did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Update {
    /// A piece of the answer.
    Text {
        text: String,
    },
    /// A piece of the reasoning.
    Thought {
        text: String,
    },
    /// `kind` is `read`, `edit`, `execute`, `other` and so on.
    ToolCall {
        id: String,
        title: String,
        kind: String,
        status: ToolStatus,
        /// The end of its text, such as a command's output.
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// What changed about an earlier call. The full title often comes only here.
    ToolUpdate {
        id: String,
        title: Option<String>,
        status: Option<ToolStatus>,
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// The whole plan, which replaces any earlier one.
    Plan {
        entries: Vec<PlanEntry>,
    },
    /// Tokens in the context, the context's size, and the session's cost so far.
    Usage {
        used: u64,
        size: u64,
        cost: Option<Cost>,
    },
    /// All that the user can choose, and what is chosen.
    Settings {
        settings: Vec<Setting>,
    },
    /// All that a prompt can start with, after a `/`.
    Commands {
        commands: Vec<SlashCommand>,
    },
    /// It waits for [`Remote::answer`](crate::Remote::answer).
    PermissionAsked(Permission),
    PermissionAnswered {
        request: u64,
        option: String,
    },
    /// Nobody was there to answer, or the turn ended first.
    PermissionCancelled(Permission),
    /// Any other update, as it came. A very large one is kept as a string of its JSON.
    Other {
        #[ts(type = "unknown")]
        raw: serde_json::Value,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    #[default]
    Pending,
    InProgress,
    Completed,
    Failed,
    /// A status from a newer protocol.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct PlanEntry {
    pub text: String,
    pub status: ToolStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS)]
pub struct Cost {
    pub amount: f64,
    pub currency: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Permission {
    /// Its number in this run.
    pub request: u64,
    /// Of the tool call.
    pub id: String,
    pub title: String,
    /// What the agent shows with it, such as a plan.
    pub detail: Option<String>,
    pub options: Vec<PermissionOption>,
}

/// One answer that the agent offered. A `kind` can repeat, so only `id` identifies it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct PermissionOption {
    pub id: String,
    pub name: String,
    pub kind: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct Setting {
    pub id: String,
    pub name: String,
    /// `model`, `mode`, `effort`, or whatever else the agent says.
    pub kind: String,
    /// The id of an option.
    pub current: String,
    pub options: Vec<SettingOption>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct SettingOption {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
pub struct SlashCommand {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

/// Why a turn ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    EndTurn,
    Cancelled,
    MaxTokens,
    MaxTurnRequests,
    Refusal,
    /// A reason from a newer protocol.
    #[serde(untagged)]
    Other(String),
}

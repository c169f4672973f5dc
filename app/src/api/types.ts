// Written from the daemon's own types: `UPDATE=1 cargo test -p kule-daemon`.

export type Calls = {
  "tasks": [Nothing, Array<TaskRow>];
  "tasks/new": [NewTask, MadeTask];
  "tasks/fork": [Fork, MadeTask];
  "tasks/rename": [Rename, null];
  "tasks/remove": [Remove, null];
  "tasks/stop": [OfTask, boolean];
  "tasks/files": [FileSearch, Array<string>];
  "folders": [Typed, Array<string>];
  "conversation/open": [WithAgent, string];
  "conversation/send": [Send, string];
  "conversation/choose": [Choose, null];
  "conversation/withdraw": [Withdraw, string | null];
  "conversation/cancel": [OfTask, null];
  "conversation/permit": [Permit, null];
  "questions/answer": [Answer, null];
  "review": [OfTask, TaskReview];
  "review/diff": [OfEffect, Diff];
  "review/commit": [Commit, Committed];
  "review/rollback": [Rollback, RolledBack];
  "review/sync": [Sync, Brought];
  "review/verify": [OfTask, Verification];
  "timeline": [OfTask, Timeline];
  "timeline/rewind": [Rewind, number];
  "timeline/undo": [Undo, number];
  "timeline/publish": [Publish, null];
  "agents": [Nothing, Array<AgentRow>];
  "agents/registry": [Nothing, Array<RegistryRow>];
  "agents/add": [Named, null];
  "agents/try": [Named, Tried];
  "agents/grant": [Grant, null];
  "agents/approve": [Approval, null];
  "agents/revoke": [Named, null];
  "agents/remove": [Named, null];
  "extensions": [Nothing, Array<ExtensionRow>];
  "extensions/install": [Install, string];
  "extensions/approve": [Approval, null];
  "extensions/revoke": [Named, null];
  "extensions/remove": [Named, null];
  "policy": [OfFolder, PolicyView];
  "policy/allow": [Remember, null];
  "policy/forget": [Forget, null];
  "secrets": [Nothing, Array<SecretRow>];
  "secrets/add": [NewSecret, null];
  "secrets/remove": [Named, null];
  "context": [OfFolder, RulesView];
  "context/export": [Export, Array<[string, string]>];
  "preferences": [Nothing, Preferences];
  "preferences/set": [Preferences, null];
};

export type AgentRow = { name: string, 
/**
 * `built in`, `yours`, or an extension's name.
 */
origin: string, is_yours: boolean, readiness: Readiness, 
/**
 * What it opens, as labels and values.
 */
rows: Array<[string, string]>, warnings: Array<string>, 
/**
 * Whose account it uses, and where the code goes.
 */
notice: string | null, 
/**
 * `None` if no approval could let it run.
 */
digest: string | null, is_approved: boolean, can_sign_in: boolean, };
export type Allow = { git: boolean, ci: boolean, };
export type Answer = { question: string, option: string, };
export type Approval = { name: string, digest: string, };
export type AreaReview = { home: string | null, digest: string, effects: Array<EffectRow>, conflicts: Array<string>, 
/**
 * The folder has changed these too, and they merge.
 */
merged: Array<string>, };
export type Brought = { files: number, marked: Array<string>, unresolved: Array<string>, };
export type CheckState = "passed" | "failed" | "failed_before";
export type Checked = { name: string, command: string, state: CheckState, 
/**
 * Such as `exit code 1`, or a measure's number.
 */
summary: string, 
/**
 * The last lines of one that failed, safe to print.
 */
output: Array<string>, };
export type Choose = { task: string, setting: string, value: string, };
export type Commit = { seen: Seen, 
/**
 * Effects by number, each whole or with the numbers of some hunks.
 */
picks: Array<[number, Array<number> | null]>, 
/**
 * The user approves those that ask.
 */
approve: boolean, 
/**
 * The name of a new branch to put them on, and its message.
 */
branch?: [string, string], };
export type Committed = { commit: string | null, files: number, 
/**
 * Folders of packages that stay in the task.
 */
left_behind: Array<string>, };
export type Cost = { amount: number, currency: string, };
export type Diff = { 
/**
 * `None` for what is binary, or too large.
 */
hunks: Array<HunkLines> | null, 
/**
 * Some of its hunks can be committed without the rest.
 */
is_divisible: boolean, 
/**
 * What each side is, such as a file's size and mode.
 */
sides: [string | null, string | null], 
/**
 * Each side as a `data:` address, if it is a picture.
 */
pictures: [string | null, string | null], };
export type EffectRow = { 
/**
 * A path, or a part of a repository.
 */
name: string, from: string | null, is_git: boolean, change: string, verdict: "pass" | "ask" | "deny", rules: Array<string>, reason: string | null, notes: Array<string>, };
export type Event = { "type": "prompt", agent: string, text: string, } | { "type": "opened", agent: string, session: string, } | { "type": "forgotten" } | { "type": "step", step: number, 
/**
 * The id of the tool call that did it, if one did.
 */
call: string | null, paths: Array<string>, git: boolean, } | { "type": "checking", name: string, } | { "type": "checked" } & Verification | { "type": "follow_up", text: string, } | { "type": "notice", text: string, } | { "type": "unsent", text: string, } | { "type": "ended", reason: StopReason, } | { "type": "failed", message: string, details: Array<string>, hint: string, } | Update;
export type Export = { folder: string, readers: Array<string>, };
export type ExtensionRow = { name: string, 
/**
 * The extension, and then each profile and server, with a heading and rows.
 */
parts: Array<[string, Array<[string, string]>]>, warnings: Array<string>, digest: string, is_approved: boolean, flaw: string | null, };
export type Failure = { message: string, details: Array<string>, hint: string, };
export type FileSearch = { task: string, part: string, };
export type Forget = { folder: string, id: number, };
export type Fork = { task: string, step?: number, };
export type Grant = { name: string, grants: Grants, };
export type Grants = { state: Array<string>, hosts: Array<string>, protected: Array<string>, };
export type HostRow = { target: string, outcome: string, why: string, count: number, 
/**
 * A remembered answer would open it.
 */
asks: boolean, };
export type HunkLines = { heading: string, 
/**
 * The numbers of its first lines, from 1.
 */
start: [number, number], 
/**
 * Each with its sign. What would be invisible is spelled out.
 */
lines: Array<[string, string]>, };
export type Install = { folder: string, };
export type Live = { is_busy: boolean, 
/**
 * The start of each prompt that waits.
 */
queued: Array<string>, permissions: Array<Permission>, };
export type MadeTask = { id: string, 
/**
 * What of the folder it does not have.
 */
notes: Array<string>, };
export type Named = { name: string, };
export type NewSecret = { secret: SecretRow, value: string, };
export type NewTask = { folder: string, name?: string, allow: Allow, };
export type Nothing = Record<symbol, never>;
export type OfEffect = { seen: Seen, effect: number, };
export type OfFolder = { folder: string, };
export type OfTask = { task: string, };
export type Pending = { files: number, 
/**
 * A repository has changed.
 */
git: boolean, 
/**
 * Just this work has been put on a branch.
 */
on_branch: boolean, };
export type Permission = { 
/**
 * Its number in this run.
 */
request: number, 
/**
 * Of the tool call.
 */
id: string, title: string, 
/**
 * What the agent shows with it, such as a plan.
 */
detail: string | null, options: Array<PermissionOption>, };
export type PermissionOption = { id: string, name: string, kind: string, };
export type Permit = { task: string, request: number, option: string, };
export type PlanEntry = { text: string, status: ToolStatus, };
export type PolicyView = { rules: Array<RuleRow>, 
/**
 * Each with its id, what it says and where it holds.
 */
remembered: Array<[number, string, string]>, };
export type Preferences = { 
/**
 * `None` follows the system.
 */
is_dark: boolean | null, is_split: boolean, follows_up: boolean | null, agent: string | null, };
export type Progress = { events: Array<[number, Event]>, 
/**
 * More events come at once, and `live` is not yet true of these.
 */
is_partial: boolean, live: Live | null, 
/**
 * The daemon holds it, and no terminal or editor.
 */
is_here: boolean, };
export type Publish = { task: string, port: string, };
export type Readiness = { "state": "startable", is_installed: boolean, is_signed_out: boolean, } | { "state": "missing", message: string, hint: string, } | { "state": "held", message: string, };
export type RegistryRow = { id: string, version: string, description: string, 
/**
 * What the user must do by hand, if anything.
 */
steps: Array<string>, can_run: boolean, };
export type Remember = { folder: string, 
/**
 * `HOST[:PORT]`, or with `is_path` a pattern.
 */
subject: string, is_path: boolean, private: boolean, everywhere: boolean, };
export type Remove = { task: string, 
/**
 * Even with work pending.
 */
force: boolean, };
export type Rename = { task: string, name: string, };
export type Rewind = { task: string, step: number, };
export type Rollback = { seen: Seen, effects: Array<number>, 
/**
 * The user agrees to lose the effects that go along with these.
 */
along?: boolean, };
export type RolledBack = { "state": "done", step: number | null, } | { "state": "wider", along: Array<string>, };
export type RuleRow = { name: string, verdict: "pass" | "ask" | "deny", reason: string | null, source: string, text: string, };
export type RulesView = { rules: string, 
/**
 * Each reader, with its file.
 */
files: Array<[string, string]>, };
export type SecretRow = { name: string, hosts: Array<string>, fetch_only: boolean, };
export type Seen = { task: string, home: string | null, digest: string, };
export type Send = { task: string, agent?: string, text: string, 
/**
 * Whether the agent may be told of checks that fail.
 */
follows_up?: boolean, };
export type Setting = { id: string, name: string, 
/**
 * `model`, `mode`, `effort`, or whatever else the agent says.
 */
kind: string, 
/**
 * The id of an option.
 */
current: string, options: Array<SettingOption>, };
export type SettingOption = { id: string, name: string, };
export type SlashCommand = { name: string, description: string, };
export type StopReason = "end_turn" | "cancelled" | "max_tokens" | "max_turn_requests" | "refusal" | string;
export type Sync = { task: string, 
/**
 * For what cannot be merged.
 */
prefers_task?: boolean, };
export type TaskReview = { 
/**
 * The copy, and then each home that has changes.
 */
areas: Array<AreaReview>, ignored: Array<string>, checks: Verification, 
/**
 * Other tasks with work on the same paths, each with those.
 */
shared: Array<[string, Array<string>]>, };
export type TaskRow = { id: string, name: string | null, workspace: string, created: number, agent: string | null, 
/**
 * The start of its first prompt.
 */
title: string | null, state: TaskState, pending: Pending | null, 
/**
 * Grows whenever its review or its timeline may have changed.
 */
revision: number, 
/**
 * Connections that wait, each by its question's id.
 */
questions: Array<[string, Permission]>, 
/**
 * The agent's requests that wait.
 */
permissions: Array<Permission>, 
/**
 * A process holds its conversation, or runs in it.
 */
is_live: boolean, };
export type TaskState = "needs_you" | "working" | "interrupted" | "failed" | "red" | "ready" | "idle" | "damaged";
export type TerminalOrder = { "resize": [number, number] } | "hang_up";
export type Timeline = { 
/**
 * Newest first, without connections.
 */
entries: Array<TimelineEntry>, hosts: Array<HostRow>, 
/**
 * Each of the task's ports, with its number on the user's loopback.
 */
ports: Array<[number, number]>, 
/**
 * Newest first, each with whether it is undone.
 */
commits: Array<[string, boolean]>, };
export type TimelineEntry = { time: number, text: string, step: number | null, commit: string | null, };
export type ToolStatus = "pending" | "in_progress" | "completed" | "failed" | "unknown";
export type Tried = { has_answered: boolean, 
/**
 * Its answer, or why there was none.
 */
text: string, grants: Grants, };
export type Typed = { path: string, };
export type Undo = { task: string, commit: string, 
/**
 * Apply it again instead.
 */
redo: boolean, };
export type Update = { "type": "text", text: string, } | { "type": "thought", text: string, } | { "type": "tool_call", id: string, title: string, kind: string, status: ToolStatus, 
/**
 * The end of its text, such as a command's output.
 */
detail: string | null, } | { "type": "tool_update", id: string, title: string | null, status: ToolStatus | null, detail: string | null, } | { "type": "plan", entries: Array<PlanEntry>, } | { "type": "usage", used: number, size: number, cost: Cost | null, } | { "type": "settings", settings: Array<Setting>, } | { "type": "commands", commands: Array<SlashCommand>, } | { "type": "permission_asked" } & Permission | { "type": "permission_answered", request: number, option: string, } | { "type": "permission_cancelled" } & Permission | { "type": "other", raw: unknown, };
export type Verification = { results: Array<Checked>, 
/**
 * The copy has changed since one of them ran.
 */
is_stale: boolean, };
export type WithAgent = { task: string, agent?: string, };
export type Withdraw = { task: string, 
/**
 * In the queue, from 0.
 */
place: number, };

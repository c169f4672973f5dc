//! Random sequences of commands against a simple model, in which a file is three slots that merge one by one.

use std::collections::{BTreeMap, BTreeSet};

use kule_testkit::World;
use proptest::prelude::*;

use crate::fixture::*;

const NAMES: [&str; 3] = ["a.txt", "b.txt", "c.txt"];

type File = Option<[u32; 3]>;
type Files = [File; 3];

#[derive(Clone, Debug)]
enum Action {
    /// Sets a slot of a file, or with none deletes the file.
    Inside(usize, Option<usize>),
    Outside(usize, Option<usize>),
    Commit(Option<usize>),
    Sync,
    Undo,
    Redo,
    Rollback,
    Rewind(usize),
    Fork,
    Gc,
}

#[derive(Clone, Default)]
struct State {
    copy: Files,
    base: Files,
    commits: BTreeSet<usize>,
}

struct Task {
    now: State,
    steps: BTreeMap<usize, State>,
}

/// For each file that changed, what it was and what it became.
type Changes = Vec<(usize, File, File)>;

struct Commit {
    id: usize,
    task: usize,
    in_folder: Changes,
    in_base: Changes,
}

struct Model {
    world: World,
    folder: Files,
    tasks: Vec<Task>,
    done: Vec<Commit>,
    undone: Vec<Commit>,
    /// Every edit writes a number of its own, so a lost one cannot hide.
    serial: u32,
}

/// `None` is a conflict.
fn merge(base: File, one: File, other: File) -> Option<File> {
    fn pick<T: PartialEq>(base: T, one: T, other: T) -> Option<T> {
        if one == base || one == other { Some(other) } else { (other == base).then_some(one) }
    }
    pick(base, one, other).or_else(|| {
        let (base, one, other) = (base?, one?, other?);
        Some(Some([
            pick(base[0], one[0], other[0])?,
            pick(base[1], one[1], other[1])?,
            pick(base[2], one[2], other[2])?,
        ]))
    })
}

fn apply(files: Files, changes: &Changes) -> Option<Files> {
    changes.iter().try_fold(files, |mut files, &(at, from, to)| {
        files[at] = merge(from, files[at], to)?;
        Some(files)
    })
}

fn between(from: Files, to: Files) -> Changes {
    (0..3).filter(|&at| from[at] != to[at]).map(|at| (at, from[at], to[at])).collect()
}

fn reversed(changes: &Changes) -> Changes {
    changes.iter().map(|&(at, from, to)| (at, to, from)).collect()
}

fn text(at: usize, slots: [u32; 3]) -> String {
    (0..3).map(|slot| format!("slot {slot} is {}\nafter {at}.{slot}\n", slots[slot])).collect()
}

fn write(at: usize, file: File) -> String {
    file.map_or_else(
        || format!("rm -f {}", NAMES[at]),
        |slots| format!("printf '{}' > {}", text(at, slots), NAMES[at]),
    )
}

impl Model {
    fn new() -> Model {
        let folder = [Some([0; 3]), Some([0; 3]), None];
        let world =
            world(&format!("{}; {}; kule new --name t0", write(0, folder[0]), write(1, folder[1])));
        let now = State { copy: folder, base: folder, ..State::default() };
        Model {
            world,
            folder,
            tasks: vec![Task { steps: [(0, now.clone())].into(), now }],
            done: Vec::new(),
            undone: Vec::new(),
            serial: 0,
        }
    }

    fn edited(&mut self, file: File, slot: Option<usize>) -> File {
        self.serial += 1;
        let mut slots = file.unwrap_or([self.serial; 3]);
        slots[slot?] = self.serial;
        Some(slots)
    }

    #[track_caller]
    fn kule(&self, arguments: &str, code: i32) {
        let outcome = self.world.run(&format!("kule {arguments}"));
        assert_eq!(outcome.code, code, "{arguments}: {outcome:?}");
    }

    fn act(&mut self, number: usize, action: &Action) {
        let (task, mut now) = (format!("t{number}"), self.tasks[number].now.clone());
        match *action {
            Action::Outside(at, slot) => {
                self.folder[at] = self.edited(self.folder[at], slot);
                self.world.sh(&write(at, self.folder[at]));
                return;
            }
            Action::Undo => return self.undo(),
            Action::Redo => return self.redo(),
            Action::Gc => return self.kule("gc", 0),
            Action::Commit(only) => return self.commit(number, only),
            Action::Fork => {
                self.kule(&format!("new --from {task} --name t{}", self.tasks.len()), 0);
                now.commits.clear();
                let start = self.tasks[number].steps[&0].clone();
                self.tasks.push(Task { now: start.clone(), steps: [(0, start)].into() });
                return self.reach(self.tasks.len() - 1, now);
            }
            Action::Inside(at, slot) => {
                now.copy[at] = self.edited(now.copy[at], slot);
                self.world.in_task(&task, &write(at, now.copy[at]));
            }
            Action::Rollback => {
                self.restore(number, &format!("rollback {task}"));
                now.copy = now.base;
            }
            Action::Rewind(choice) => {
                let steps = &self.tasks[number].steps;
                let (step, state) = steps.iter().nth(choice % steps.len()).unwrap();
                now = state.clone();
                self.restore(number, &format!("rewind {task} --to {step}"));
            }
            Action::Sync => {
                self.kule(&format!("sync {task} --prefer task"), 0);
                // A conflict is resolved for the task's side. The step that holds its markers is not one to rewind to.
                for (at, from, to) in between(now.base, self.folder) {
                    match merge(from, now.copy[at], to) {
                        Some(merged) => now.copy[at] = merged,
                        None => drop(self.world.in_task(&task, &write(at, now.copy[at]))),
                    }
                }
                now.base = self.folder;
            }
        }
        self.reach(number, now);
    }

    /// Runs a command that first saves the task as it is.
    fn restore(&mut self, number: usize, command: &str) {
        let saved_in = self.world.json(command)["saved_in"].as_u64().unwrap() as usize;
        let Task { now, steps } = &mut self.tasks[number];
        assert_eq!(steps.entry(saved_in).or_insert(now.clone()).commits, now.commits);
    }

    /// Notes a task's new state, which is a step if Kule has saved one.
    fn reach(&mut self, number: usize, now: State) {
        let last = self.world.json(&format!("steps t{number}")).as_array().unwrap().len();
        let task = &mut self.tasks[number];
        assert!(task.now.copy == now.copy || !task.steps.contains_key(&last), "no step was saved");
        task.steps.entry(last).or_insert(now.clone());
        task.now = now;
    }

    fn commit(&mut self, number: usize, only: Option<usize>) {
        let now = &self.tasks[number].now;
        let in_base: Changes = between(now.base, now.copy)
            .into_iter()
            .filter(|(at, ..)| only.is_none_or(|only| only == *at))
            .collect();
        let command = format!("commit t{number} -- {}", only.map_or("", |at| NAMES[at]));
        match apply(self.folder, &in_base) {
            _ if in_base.is_empty() => self.kule(&command, if only.is_some() { 2 } else { 0 }),
            None => self.kule(&command, 4),
            Some(folder) => {
                self.kule(&command, 0);
                let (id, now) = (self.done.len() + self.undone.len(), &mut self.tasks[number].now);
                in_base.iter().for_each(|&(at, _, to)| now.base[at] = to);
                now.commits.insert(id);
                self.done.push(Commit {
                    id,
                    task: number,
                    in_folder: between(self.folder, folder),
                    in_base,
                });
                self.folder = folder;
            }
        }
    }

    fn undo(&mut self) {
        let Some(commit) = self.done.last() else { return self.kule("undo", 2) };
        let Some(folder) = apply(self.folder, &reversed(&commit.in_folder)) else {
            return self.kule("undo", 4);
        };
        self.kule("undo", 0);
        let Task { now, steps } = &mut self.tasks[commit.task];
        for state in steps.values_mut().chain([now]) {
            for (at, from, to) in
                reversed(&commit.in_base).into_iter().filter(|_| state.commits.contains(&commit.id))
            {
                state.base[at] = merge(from, state.base[at], to).unwrap_or(state.base[at]);
            }
            state.commits.remove(&commit.id);
        }
        self.folder = folder;
        self.undone.extend(self.done.pop());
    }

    fn redo(&mut self) {
        let Some(commit) = self.undone.last() else { return self.kule("redo", 2) };
        let Some(folder) = apply(self.folder, &commit.in_folder) else {
            return self.kule("redo", 4);
        };
        if folder == self.folder {
            return self.kule("redo", 2);
        }
        self.kule("redo", 0);
        let now = &mut self.tasks[commit.task].now;
        for &(at, from, to) in commit.in_base.iter().filter(|&&(at, from, to)| {
            merge(from, now.copy[at], to).is_none_or(|merged| merged == now.copy[at])
        }) {
            now.base[at] = merge(from, now.base[at], to).unwrap_or(now.base[at]);
        }
        now.commits.insert(commit.id);
        self.done.extend(
            self.undone
                .pop()
                .map(|commit| Commit { in_folder: between(self.folder, folder), ..commit }),
        );
        self.folder = folder;
    }

    fn check(&self, number: usize) {
        let show = "for name in $(ls -A); do echo $name; cat $name; done";
        let shown = |files: Files| {
            (0..3)
                .filter_map(|at| Some(format!("{}\n{}", NAMES[at], text(at, files[at]?))))
                .collect::<String>()
        };
        let (task, now) = (format!("t{number}"), &self.tasks[number].now);
        assert_eq!(self.world.sh(show), shown(self.folder), "the folder");
        assert_eq!(self.world.in_task(&task, show), shown(now.copy), "the copy");
        let change = |(at, from, to): (usize, File, File)| {
            format!(
                "pass {} {}",
                if from.is_none() {
                    "created"
                } else if to.is_none() {
                    "deleted"
                } else {
                    "modified"
                },
                NAMES[at]
            )
        };
        assert_eq!(
            self.world.effects(&task),
            Vec::from_iter(between(now.base, now.copy).into_iter().map(change))
        );
    }
}

fn action() -> impl Strategy<Value = Action> {
    let edit = || (0..3_usize, prop::option::weighted(0.85, 0..3_usize));
    prop_oneof![
        7 => edit().prop_map(|(at, slot)| Action::Inside(at, slot)),
        4 => edit().prop_map(|(at, slot)| Action::Outside(at, slot)),
        5 => prop::option::weighted(0.4, 0..3_usize).prop_map(Action::Commit),
        2 => Just(Action::Sync),
        3 => Just(Action::Undo),
        2 => Just(Action::Redo),
        1 => Just(Action::Rollback),
        2 => (0..100_usize).prop_map(Action::Rewind),
        1 => Just(Action::Fork),
        1 => Just(Action::Gc),
    ]
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn kule_does_what_the_model_does(actions in prop::collection::vec((0..4_usize, action()), 1..50)) {
        let mut model = Model::new();
        for (task, action) in actions {
            let task = task % model.tasks.len();
            model.act(task, &action);
            model.check(task);
        }
        (0..model.tasks.len()).for_each(|task| model.check(task));
        model.kule("history --verify", 0);
    }
}

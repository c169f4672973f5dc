//! The API's types, written for the page.

use std::collections::BTreeMap;

use ts_rs::{Config, TS, TypeVisitor};

use super::{Failure, Handler, Table, Wire};
use crate::sockets::{Progress, TerminalOrder};

struct Types {
    config: Config,
    declarations: BTreeMap<String, String>,
    calls: String,
}

impl TypeVisitor for Types {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if T::output_path().is_some() {
            let text = format!("export {}\n", T::decl(&self.config));
            match self.declarations.insert(T::ident(&self.config), text.clone()) {
                Some(earlier) => return assert_eq!(earlier, text, "two types have one name"),
                None => T::visit_dependencies(self),
            }
        }
        T::visit_generics(self);
    }
}

impl Table for Types {
    fn add<Given: Wire, Answer: Wire>(&mut self, name: &str, _: bool, _: Handler<Given, Answer>) {
        self.visit::<Given>();
        self.visit::<Answer>();
        self.calls += &format!(
            "  {name:?}: [{}, {}];\n",
            Given::name(&self.config),
            Answer::name(&self.config)
        );
    }
}

#[test]
fn the_pages_types_are_up_to_date() {
    let mut types = Types {
        config: Config::new().with_large_int("number"),
        declarations: BTreeMap::new(),
        calls: String::new(),
    };
    super::list(&mut types);
    types.visit::<(Failure, Progress, TerminalOrder)>();
    let text = format!(
        "// Written from the daemon's own types: `UPDATE=1 cargo test -p kule-daemon`.\n\nexport type Calls = {{\n{}}};\n\n{}",
        types.calls,
        types.declarations.into_values().collect::<String>()
    );
    if std::env::var_os("UPDATE").is_some() {
        return std::fs::write(
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../app/src/api/types.ts"),
            text,
        )
        .unwrap();
    }
    assert!(
        include_str!("../../../../app/src/api/types.ts") == text,
        "{}",
        text.lines().next().unwrap()
    );
}

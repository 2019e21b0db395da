//! What a description of a plan calls each column.

use foldhash::HashMap;

use crate::data::Id;

/// The most characters in a name that is made of an expression. Such names hold earlier ones, so
/// without a bound they would double in length at each step.
const MOST_CHARS: usize = 50;

struct Name {
    text: String,
    /// It needs parentheses as the operand of an operator.
    compound: bool,
}

/// The user's name for each column or, for a column without one, the text of what computes it.
#[derive(Default)]
pub struct Names {
    given: HashMap<Id, String>,
    derived: HashMap<Id, Name>,
    /// Derived names are written as `...`, to make a text that holds them shorter.
    eliding: bool,
}

impl Names {
    /// An empty name, or one such as `#14` for the column 14, is no name.
    pub fn give(&mut self, id: Id, name: String) {
        if !name.is_empty() && name.strip_prefix('#').and_then(|n| n.parse().ok()) != Some(id) {
            self.given.insert(id, name);
        }
    }

    pub fn is_given(&self, id: Id) -> bool {
        self.given.contains_key(&id)
    }

    /// Calls the column by a description of what computes it, unless the user named it.
    pub fn derive(&mut self, id: Id, describe: impl Fn(&Names) -> String) {
        if self.is_given(id) {
            return;
        }
        let is_long = |text: &str| text.chars().nth(MOST_CHARS).is_some();
        let mut text = describe(self);
        if is_long(&text) {
            self.eliding = true;
            text = describe(self);
            self.eliding = false;
        }
        let compound = has_operator(&text);
        if is_long(&text) {
            text = text.chars().take(MOST_CHARS - 3).chain("...".chars()).collect();
        }
        self.derived.insert(id, Name { text, compound });
    }

    pub fn find(&self, id: Id) -> Option<String> {
        (self.is_given(id) || self.derived.contains_key(&id)).then(|| self.of(id))
    }

    pub fn of(&self, id: Id) -> String {
        match (self.given.get(&id), self.derived.get(&id)) {
            (Some(name), _) => name.clone(),
            (None, Some(_)) if self.eliding => "...".to_owned(),
            (None, Some(name)) => name.text.clone(),
            (None, None) => "(unnamed)".to_owned(),
        }
    }

    pub(super) fn is_compound(&self, id: Id) -> bool {
        !self.eliding && self.derived.get(&id).is_some_and(|name| name.compound)
    }

    pub fn list<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> String {
        ids.into_iter().map(|&id| self.of(id)).collect::<Vec<_>>().join(", ")
    }

    /// `function(a, b)`.
    pub fn call(&self, function: &str, args: &[Id]) -> String {
        format!("{function}({})", self.list(args))
    }

    /// ` by a, b`, or nothing without keys.
    pub fn by(&self, keys: &[Id]) -> String {
        if keys.is_empty() { String::new() } else { format!(" by {}", self.list(keys)) }
    }
}

/// Whether there is a space outside all parentheses, as there is on each side of an operator.
fn has_operator(text: &str) -> bool {
    let mut open = 0;
    text.chars().any(|c| {
        open += i32::from(c == '(') - i32::from(c == ')');
        c == ' ' && open == 0
    })
}

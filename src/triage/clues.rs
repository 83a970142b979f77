//! Finds, among many failures, the few that may be the same bug as one more. It never decides that.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::calls::Call;
use super::ingredients::{CALLS_COMPARED, Ingredients};

/// What is known of one thing, from the coarsest part on: a function's name, then its class. Two
/// traits agree if one starts with the other.
type Trait = Vec<u64>;

/// Two failures are compared only if they have a clue with the same `key` whose traits all agree.
struct Clue {
    key: u64,
    traits: Vec<Trait>,
}

#[derive(Clone, Copy, Hash)]
enum Reach {
    Exactly,
    Beyond,
}

pub struct Index<'a> {
    /// Functions that some failure took for a library's.
    passed: foldhash::HashSet<&'a String>,
    drawers: HashMap<u64, Vec<usize>>,
}

impl<'a> Index<'a> {
    /// `all` are the failures that will be added or sought.
    pub fn new(all: impl Iterator<Item = &'a Ingredients>) -> Self {
        Index { passed: all.flat_map(|one| &one.passed).collect(), drawers: HashMap::default() }
    }

    pub fn add(&mut self, ingredients: &Ingredients, id: usize) {
        for drawer in self.drawers_of(ingredients, Reach::Beyond, &[Reach::Exactly]) {
            self.drawers.entry(drawer).or_default().push(id);
        }
    }

    /// An id may come more than once.
    pub fn alike(&self, ingredients: &Ingredients) -> impl Iterator<Item = usize> {
        let drawers =
            self.drawers_of(ingredients, Reach::Exactly, &[Reach::Exactly, Reach::Beyond]);
        drawers.into_iter().filter_map(|drawer| self.drawers.get(&drawer)).flatten().copied()
    }

    /// A trait is filed as exactly itself, and as lying beyond each of its starts. It is sought as
    /// exactly each of its starts or itself, and as anything beyond itself.
    fn drawers_of(
        &self,
        ingredients: &Ingredients,
        of_starts: Reach,
        of_whole: &[Reach],
    ) -> Vec<u64> {
        let with_trait = |drawers: Vec<u64>, whole: &Trait| {
            let starts = (0..whole.len()).map(|length| (&whole[..length], of_starts));
            let labels = starts.chain(of_whole.iter().map(|reach| (&whole[..], *reach)));
            labels
                .flat_map(|label| drawers.iter().map(move |drawer| hash((drawer, label))))
                .collect()
        };
        let clues = self.clues(ingredients).into_iter();
        let mut drawers: Vec<u64> =
            clues.flat_map(|clue| clue.traits.iter().fold(vec![clue.key], with_trait)).collect();
        drawers.sort_unstable();
        drawers.dedup();
        drawers
    }

    fn clues(&self, one: &Ingredients) -> Vec<Clue> {
        let (detail, message) = (known(&one.detail), known(&one.message));
        let mut clues = Vec::new();
        // The stack as it is, as a tool without debug information shows it, and as other rules cut it.
        let is_passed =
            |call: &Call| call.function.as_ref().is_some_and(|it| self.passed.contains(it));
        let cuts = [(false, false), (true, false), (false, true), (true, true)];
        let cut = cuts.map(|(drops_inlined, drops_passed)| {
            let is_dropped =
                |call: &Call| drops_inlined && call.inlined || drops_passed && is_passed(call);
            Vec::from_iter(one.frames.iter().filter(|call| !is_dropped(call)))
        });
        // And as the tools show it that know only Python's frames, or only the others.
        let python = Vec::from_iter(one.frames.iter().filter(|call| call.is_python()));
        let native = one.native.iter().map(|call| vec![call]);
        for mut calls in cut.into_iter().chain([python]).chain(native).map(Vec::into_iter) {
            let Some(innermost) = calls.next() else { continue };
            let mut traits: Vec<Trait> = (1..CALLS_COMPARED).map(|_| name(calls.next())).collect();
            traits.extend([detail.clone(), message.clone()]);
            clues.extend(
                innermost.site().map(|site| Clue { key: hash(site), traits: traits.clone() }),
            );
            if let [function, class @ ..] = &name(Some(innermost))[..] {
                let home = [known(&innermost.file), known(&innermost.module)];
                traits.push(class.into());
                traits.extend(home.into_iter().filter(|_| innermost.is_entry()));
                clues.push(Clue { key: *function, traits });
            }
        }
        // A text can join a failure without a stack to another, but two stacks must agree as stacks.
        let stack = if one.frames.is_empty() { Trait::new() } else { vec![hash(one.signature())] };
        let said = |key: u64| Clue {
            key,
            traits: vec![stack.clone(), message.clone(), known(&one.file), known(&one.what())],
        };
        clues.extend(one.detail.iter().chain(&one.message).map(|text| said(hash(text))));
        let unspoken = one.title.iter().chain(&one.line).filter(|_| one.frames.is_empty());
        clues.extend(unspoken.map(|text| said(hash(text))));
        clues
    }
}

fn known(value: &Option<impl Hash>) -> Trait {
    value.iter().map(hash).collect()
}

fn name(call: Option<&Call>) -> Trait {
    let function = call.and_then(|call| call.function.as_deref());
    function.into_iter().flat_map(|name| name.rsplit("::").take(2)).map(hash).collect()
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(functions: &[&str]) -> Ingredients {
        let call = |name: &&str| Call {
            function: Some(name.to_string()).filter(|name| name != "?"),
            ..Call::default()
        };
        Ingredients { frames: functions.iter().map(call).collect(), ..Ingredients::default() }
    }

    #[test]
    fn only_the_stacks_that_could_be_the_same_are_offered() {
        let mut all = vec![stack(&["copy"]), stack(&["copy", "?", "main"])];
        all.extend((0..100).map(|n| stack(&["copy", &format!("Wall{n}::apply"), "main"])));
        let mut index = Index::new(all.iter());
        all.iter().zip(0..).for_each(|(one, id)| index.add(one, id));
        let alike =
            |functions| std::collections::BTreeSet::from_iter(index.alike(&stack(functions)));
        assert_eq!(alike(&["copy", "Wall7::apply", "main"]), [0, 1, 9].into());
        assert_eq!(alike(&["copy", "apply"]).len(), 102);
        assert_eq!(alike(&["copy", "read", "step"]), [0].into());
    }
}

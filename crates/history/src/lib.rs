//! Checks that what the clients of a namespace saw is linearizable: that each call can be given one
//! moment, between its start and its end, so that in that order they explain every answer.
//!
//! Clients contend for a few folders, whose modes tell one write from another. The check follows
//! every order that is still possible. A call is put into those only when some call ends, so its
//! cost follows the number of calls that overlap, and not the length of the history.

use std::collections::BTreeSet;

/// How many folders there are.
pub const NAMES: usize = 3;

/// A call. Folders are known by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Makes a folder with this mode, unless it is there.
    Mkdir(usize, u16),
    /// Sets its mode.
    Chmod(usize, u16),
    /// Moves a folder to a name that is free.
    Rename(usize, usize),
    /// Deletes it.
    Delete(usize),
    /// Asks for its mode.
    Stat(usize),
}

/// What a call gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It was done.
    Yes,
    /// A folder was missing, or in the way.
    No,
    /// To [`Op::Stat`].
    Mode(u16),
}

/// One call of a history. Its times are on any clock that all clients share.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// What was asked.
    pub op: Op,
    /// Before it was sent.
    pub began: u64,
    /// After its answer came. One with none may take effect at any later time, or never.
    pub ended: Option<(u64, Answer)>,
}

type State = [Option<u16>; NAMES];

impl Op {
    /// Any call. Its mode leaves the owner every right.
    pub fn any(random: &mut fastrand::Rng) -> Self {
        let (name, mode) = (random.usize(..NAMES), random.u16(..0o100) | 0o700);
        match random.u8(..7) {
            0 | 4 => Self::Mkdir(name, mode),
            1 => Self::Chmod(name, mode),
            2 => Self::Rename(name, (name + random.usize(1..NAMES)) % NAMES),
            3 => Self::Delete(name),
            _ => Self::Stat(name),
        }
    }

    fn apply(self, state: &mut State) -> Answer {
        match self {
            Self::Mkdir(name, mode) => _ = state[name].get_or_insert(mode),
            Self::Chmod(name, mode) if state[name].is_some() => state[name] = Some(mode),
            Self::Rename(from, to) if state[from].is_some() && state[to].is_none() => {
                state.swap(from, to)
            }
            Self::Delete(name) if state[name].is_some() => state[name] = None,
            Self::Stat(name) => return state[name].map_or(Answer::No, Answer::Mode),
            _ => return Answer::No,
        }
        Answer::Yes
    }
}

/// Checks a history that begins with no folder. A failure shows the calls around the first that no
/// order explains.
pub fn check(calls: &[Call]) -> Result<(), String> {
    // At one time, starts come first, so those calls count as overlapping.
    let starts = calls.iter().enumerate().map(|(at, call)| (call.began, false, at));
    let ends = calls.iter().enumerate().filter_map(|(at, call)| Some((call.ended?.0, true, at)));
    let mut events = Vec::from_iter(starts.chain(ends));
    events.sort_unstable();
    // Each is a state, and those of the open calls that have led to it.
    let mut worlds = BTreeSet::from([(State::default(), Vec::<usize>::new())]);
    let mut open = Vec::new();
    for (time, ends, this) in events {
        if !ends {
            open.push(this);
            continue;
        }
        let (mut seen, mut untried) = (worlds.clone(), Vec::from_iter(std::mem::take(&mut worlds)));
        while let Some((state, mut done)) = untried.pop() {
            if let Ok(place) = done.binary_search(&this) {
                done.remove(place);
                worlds.insert((state, done));
                continue;
            }
            for &next in &open {
                let Err(place) = done.binary_search(&next) else { continue };
                let (mut after, mut done) = (state, done.clone());
                let answer = calls[next].op.apply(&mut after);
                done.insert(place, next);
                // One with no answer need never be placed where it changes nothing.
                let fits = calls[next].ended.map_or(after != state, |(_, seen)| seen == answer);
                if fits && seen.insert((after, done.clone())) {
                    untried.push((after, done));
                }
            }
        }
        open.retain(|&other| other != this);
        if worlds.is_empty() {
            let mut near = Vec::from_iter(calls.iter().filter(|call| call.began <= time));
            near.sort_by_key(|call| call.ended.map_or(u64::MAX, |(ended, _)| ended));
            let near = near.iter().rev().take(20).rev().map(|call| format!("\n  {call:?}"));
            let (call, near) = (calls[this], String::from_iter(near));
            return Err(format!("the history is not linearizable, at {call:?}:{near}"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Answer::*;
    use super::Op::*;
    use super::*;

    fn call(op: Op, began: u64, ended: u64, answer: Answer) -> Call {
        Call { op, began, ended: Some((ended, answer)) }
    }

    #[test]
    fn a_stale_read_and_a_second_effect_are_caught() {
        let made = call(Mkdir(0, 7), 0, 5, Yes);
        assert!(check(&[made, call(Stat(0), 4, 6, No)]).is_ok());
        assert!(check(&[made, call(Stat(0), 6, 7, No)]).is_err());
        let [deleted, back] = [call(Delete(0), 1, 2, Yes), call(Stat(0), 6, 7, Mode(7))];
        assert!(check(&[made, deleted, back]).is_err());
        let unanswered = Call { ended: None, ..made };
        assert!(check(&[unanswered, call(Stat(0), 3, 4, No), back]).is_ok());
        assert!(check(&[unanswered, deleted, back]).is_err());
    }

    #[test]
    fn any_true_history_passes() {
        let (mut random, mut state) = (fastrand::Rng::with_seed(1), State::default());
        let calls = (10..5000).map(|moment| {
            let op = Op::any(&mut random);
            call(op, moment - random.u64(..6), moment + random.u64(..6), op.apply(&mut state))
        });
        assert_eq!(check(&Vec::from_iter(calls)), Ok(()));
    }
}

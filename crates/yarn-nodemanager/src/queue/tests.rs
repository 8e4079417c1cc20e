//! Plays the stories in `transcripts/`, and random ones.
//!
//! A story is paragraphs of commands, `----`, and what came of them. `UPDATE_TRANSCRIPTS=1` rewrites the latter.

use super::*;

/// `4g2c` is 4 GiB and 2 cores.
fn size(text: &str) -> Size {
    let (gib, cores) = text.trim_suffix('c').split_once('g').unwrap();
    Size { memory_mib: gib.parse::<i64>().unwrap() << 10, vcores: cores.parse().unwrap() }
}

fn play<'a>(queue: &mut Queue<&'a str>, line: &'a str, out: &mut Vec<Action<&'a str>>) {
    let claim = |kind: &str, text| Claim { size: size(text), is_guaranteed: kind == "guaranteed" };
    let event = match Vec::from_iter(line.split(' '))[..] {
        ["node", text, "queue", length] => {
            return *queue = Queue::new(size(text), length.parse().unwrap());
        }
        ["arrive", id, kind, text] => Event::Arrived(id, claim(kind, text)),
        ["recover", id, kind, text, state] => {
            Event::Recovered(id, claim(kind, text), state == "running")
        }
        ["update", id, kind, text] => Event::Updated(id, claim(kind, text)),
        ["stopping", id] => Event::Stopping(id),
        ["yielded", id] => Event::Yielded(id),
        ["ended", id] => Event::Ended(id),
        ["resize", text] => Event::Resized(size(text)),
        _ => panic!("unknown command: {line}"),
    };
    queue.step(event, out);
}

#[test]
fn transcripts() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/transcripts")).unwrap() {
        let path = entry.unwrap().path();
        let story = std::fs::read_to_string(&path).unwrap();
        let mut queue = Queue::new(Size::default(), 0);
        let retold = story.split("\n\n").map(|paragraph| {
            let (commands, mut out) = (paragraph.split_once("----").unwrap().0, Vec::new());
            for line in commands.lines().filter(|line| !line.starts_with('#')) {
                play(&mut queue, line, &mut out);
            }
            let said = out.iter().map(|action| match action {
                Action::Start(id) => format!("start {id}\n"),
                Action::Yield(id) => format!("yield {id}\n"),
                Action::Refuse(id) => format!("refuse {id}\n"),
            });
            format!("{commands}----\n{}{} waiting\n", String::from_iter(said), queue.waiting())
        });
        let retold = Vec::from_iter(retold).join("\n");
        if std::env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            std::fs::write(&path, &retold).unwrap();
        } else {
            assert_eq!(retold, story, "{}", path.display());
        }
    }
}

#[test]
fn room_is_never_withheld_or_wasted() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut queue = Queue::new(Size { memory_mib: 8, vcores: 6 }, 3);
        for next in 0..200_u32 {
            let size = Size { memory_mib: random.i64(1..5), vcores: random.i64(1..4) };
            let claim = Claim { size, is_guaranteed: random.u8(..3) == 0 };
            let id = random.choice(&queue.arrivals).map_or(0, |(id, _)| *id);
            let event = match random.u8(..10) {
                0..3 => Event::Arrived(next, claim),
                3 => Event::Updated(id, claim),
                4 => Event::Stopping(id),
                5 => Event::Resized(size + size + size),
                _ if queue.phase(id) == Some(Phase::Leaving) && random.bool() => Event::Yielded(id),
                _ => Event::Ended(id),
            };
            let (waited, mut out) = (queue.waiting(), Vec::new());
            queue.step(event, &mut out);

            let is = |phase, is_guaranteed| {
                move |entry: &&Entry<u32>| {
                    entry.phase == phase && entry.claim.is_guaranteed == is_guaranteed
                }
            };
            let all = || queue.entries.values();
            let due = queue.total(|entry| is(Phase::Waiting, true)(&entry));
            let staying = queue.total(|entry| entry.phase == Phase::Running) + due;
            if all().any(|entry| is(Phase::Running, false)(&entry)) {
                assert!(staying.fits_in(queue.capacity), "seed {seed}: room is withheld");
            }
            if due != Size::default() {
                let is_overpromised = staying.memory_mib > queue.promised_mib;
                let is_clearing = all().any(|entry| entry.phase == Phase::Leaving);
                assert!(is_clearing || is_overpromised, "seed {seed}: stuck");
            }
            for entry in all().filter(is(Phase::Waiting, false)) {
                assert!(entry.claim.size.fits_in(queue.capacity), "seed {seed}: it waits for ever");
                let would_hold = queue.held() + due + entry.claim.size;
                assert!(!would_hold.fits_in(queue.capacity), "seed {seed}: room is wasted");
            }
            if let Event::Arrived(..) = event {
                assert!(queue.waiting() <= waited.max(3), "seed {seed}: the queue is too long");
            }
        }
    }
}

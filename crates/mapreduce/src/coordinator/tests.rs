use super::*;

/// `maps` are where the map tasks end. Each has its input on the host of its own number.
fn policy(maps: &[usize], reduces: usize, speculative: bool, slots: usize) -> Policy {
    let phase = |width, speculative| Phase { width, slots, max_attempts: 2, speculative };
    let task = |(host, (&start, &end))| MapTask { splits: start..end, hosts: vec![host] };
    Policy {
        map_tasks: [0].iter().chain(maps).zip(maps).enumerate().map(task).collect(),
        phases: [phase(maps.last().copied().unwrap_or(0), speculative), phase(reduces, false)],
        min_runtime: Duration::from_secs(5),
        timeout: Some(Duration::from_secs(600)),
        twins_apart: slots > 2,
        first_number: 0,
    }
}

/// On two threads.
fn play(maps: &[usize], reduces: usize, speculative: bool, transcript: &str) {
    let mut coordinator = Coordinator::new(policy(maps, reduces, speculative, 2));
    coordinator.seats.extend([0, 1].map(|id| (id, (Seat { id, ..Seat::default() }, true))));
    replay(coordinator, transcript);
}

/// Each line is `seconds event… => actions…`. Seat `12` is the second on node and host 1, and
/// fetches partition 2.
fn replay(mut coordinator: Coordinator, transcript: &str) {
    for line in transcript.trim().lines() {
        let (given, expected) = line.split_once("=>").unwrap();
        let words: Vec<&str> = given.split_whitespace().collect();
        let attempt = || {
            let kind = if words[2].starts_with('m') { TaskKind::Map } else { TaskKind::Reduce };
            let (index, number) = words[2][1..].split_once('.').unwrap();
            let (task, number) =
                (TaskId { kind, index: index.parse().unwrap() }, number.parse().unwrap());
            let mut known = coordinator.running().chain(coordinator.committed_maps());
            let found = known.find(|id| (id.task, id.number) == (task, number));
            found.unwrap_or(AttemptId { task, number, width: 1 })
        };
        let work_bytes = || words[3].parse().unwrap();
        let event = match words[1] {
            "tick" => Event::Tick,
            "seated" => {
                let id: usize = words[2].parse().unwrap();
                Event::Seated(Seat {
                    id,
                    node: id / 10,
                    host: Some(id / 10),
                    partition: Some(id % 10),
                })
            }
            "unseated" => Event::Unseated(words[2].parse().unwrap()),
            "progress" => {
                Event::Progress { attempt: attempt(), work_bytes: work_bytes(), alive: false }
            }
            "succeeded" => Event::Succeeded { attempt: attempt(), work_bytes: work_bytes() },
            "lost" => Event::Lost(attempt()),
            "output-lost" => Event::OutputLost(attempt()),
            failure => Event::Failed { attempt: attempt(), may_retry: failure == "failed" },
        };
        let mut actions = Vec::new();
        coordinator.step(Duration::from_secs(words[0].parse().unwrap()), event, &mut actions);
        let name = |verb, id: AttemptId| {
            format!("{verb} {}{}.{}", id.task.kind.letter(), id.task.index, id.number)
        };
        let actions = actions.into_iter().map(|action| match action {
            Action::Launch { attempt, seat: ..10, .. } => name("launch", attempt),
            Action::Launch { attempt, seat, .. } => {
                format!("{} on {seat}", name("launch", attempt))
            }
            Action::Kill(id) => name("kill", id),
            Action::TimeOut(id) => name("time-out", id),
            Action::Commit(id) => name("commit", id),
            Action::FailJob(id) => name("fail-job", id),
            Action::FinishJob => "finish".into(),
        });
        let wish = coordinator.demand().twin.then(|| "want a twin".into());
        let actions: Vec<_> = actions.chain(wish).collect();
        assert_eq!(actions.join(", "), expected.trim(), "after {given}");
    }
}

#[test]
fn a_straggler_is_overtaken_once_nothing_waits() {
    play(
        &[1, 2, 3],
        1,
        true,
        "
        0  tick               => launch m0.0, launch m1.0
        6  progress m0.0 10   =>
        6  succeeded m1.0 600 => commit m1.0, launch m2.0
        12 succeeded m2.0 600 => commit m2.0, launch m0.1
        18 succeeded m0.1 600 => kill m0.0, commit m0.1, launch r0.0
        19 succeeded m0.0 600 =>
        20 succeeded r0.0 1   => commit r0.0, finish",
    );
}

#[test]
fn large_and_young_tasks_are_left_alone() {
    play(
        &[1, 2],
        0,
        true,
        "
        0  tick                => launch m0.0, launch m1.0
        1  succeeded m1.0 100  => commit m1.0
        4  tick                =>
        60 progress m0.0 5000  =>
        60 tick                =>
        90 succeeded m0.0 8000 => commit m0.0, finish",
    );
}

#[test]
fn failures_and_silence_use_up_attempts() {
    play(
        &[1, 2],
        1,
        false,
        "
        0   tick               => launch m0.0, launch m1.0
        1   succeeded m1.0 100 => commit m1.0
        599 progress m0.0 0    =>
        599 tick               =>
        600 progress m0.0 0    => time-out m0.0
        600 failed m0.0        => launch m0.1
        601 failed m0.1        => fail-job m0.1",
    );
}

#[test]
fn a_task_of_several_splits_is_retried_as_several_tasks() {
    play(
        &[3],
        1,
        false,
        "
        0 tick             => launch m0.0
        1 failed m0.0      => launch m0.1, launch m1.1
        2 succeeded m1.1 9 => commit m1.1, launch m2.1
        3 succeeded m0.1 9 => commit m0.1
        4 succeeded m2.1 9 => commit m2.1, launch r0.0",
    );
}

#[test]
fn bad_input_is_not_retried() {
    play(&[1], 1, true, "0 tick => launch m0.0\n1 refused m0.0 => fail-job m0.0");
}

#[test]
fn a_job_without_input_still_reduces() {
    play(&[], 1, true, "0 tick => launch r0.0");
}

#[test]
fn tasks_go_to_their_input_and_losses_use_up_no_attempts() {
    replay(
        Coordinator::new(policy(&[1, 2, 3], 2, false, 9)),
        "
        0 seated 21         => launch m2.0 on 21
        0 seated 10         => launch m1.0 on 10
        1 unseated 10       =>
        1 lost m1.0         =>
        1 seated 30         => launch m1.1 on 30
        1 lost m1.1         => launch m1.2 on 30
        2 succeeded m1.2 9  => commit m1.2, launch m0.0 on 30
        2 succeeded m2.0 9  => commit m2.0
        3 succeeded m0.0 9  => commit m0.0, launch r1.0 on 21, launch r0.0 on 30
        4 output-lost m2.0  =>
        4 output-lost m2.0  =>
        4 lost r0.0         => launch m2.1 on 30
        5 succeeded r1.0 9  => commit r1.0
        6 succeeded m2.1 9  => commit m2.1, launch r0.1 on 30
        7 output-lost m0.0  => launch m0.1 on 21
        8 succeeded r0.1 9  => commit r0.1, finish",
    );
}

#[test]
fn a_twin_waits_for_another_node() {
    replay(
        Coordinator::new(policy(&[1, 2], 0, true, 9)),
        "
        0 seated 10           => launch m1.0 on 10
        0 seated 11           => launch m0.0 on 11
        1 succeeded m0.0 100  => commit m0.0
        6 tick                => want a twin
        7 seated 20           => launch m1.1 on 20
        8 succeeded m1.1 100  => kill m1.0, commit m1.1, finish",
    );
}

#[test]
fn a_new_master_runs_only_what_was_not_committed() {
    let mut coordinator =
        Coordinator::new(Policy { first_number: 1000, ..policy(&[3, 5], 2, false, 9) });
    for (kind, index, width) in
        [(TaskKind::Map, 1, 1), (TaskKind::Map, 3, 2), (TaskKind::Reduce, 0, 1)]
    {
        coordinator.restore(AttemptId { task: TaskId { kind, index }, number: 0, width });
    }
    replay(
        coordinator,
        "
        0 seated 10            => launch m0.1000 on 10
        1 succeeded m0.1000 9  => commit m0.1000, launch m2.1000 on 10
        2 succeeded m2.1000 9  => commit m2.1000, launch r1.1000 on 10
        3 succeeded r1.1000 9  => commit r1.1000, finish",
    );
}

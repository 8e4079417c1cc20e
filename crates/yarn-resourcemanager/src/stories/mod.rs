//! Plays the stories in `transcripts/`, and random ones, on the core.
//!
//! A story is paragraphs of commands, `----`, and what came of them. `UPDATE_TRANSCRIPTS=1`
//! rewrites the latter. A word `name=value` is an option. Sizes are in MiB, with one core.

mod commands;
mod random;
mod world;

use world::World;

#[test]
fn every_story_goes_as_written() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/transcripts")).unwrap() {
        let (path, mut world) = (entry.unwrap().path(), World::new());
        let written = std::fs::read_to_string(&path).unwrap();
        let play = |paragraph: &str| {
            let commands = paragraph.split("----").next().unwrap().trim_end();
            commands
                .lines()
                .filter(|line| !line.starts_with('#'))
                .for_each(|line| world.play(line));
            let told: String = world.told.drain(..).map(|line| line + "\n").collect();
            format!("{commands}\n----\n{told}")
        };
        let played = written.split("\n\n").map(play).collect::<Vec<_>>().join("\n");
        if std::env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            std::fs::write(&path, &played).unwrap();
        } else {
            assert!(played == written, "{} now goes:\n{played}", path.display());
        }
    }
}

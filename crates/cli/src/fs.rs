//! `howdah fs`: the shell, with the file systems and record types that jobs have.

use std::io::{self, Write};
use std::process::ExitCode;

use howdah::avro::AvroAsTextInput;
use howdah::{Any, Cluster, Configuration, Datum, Path, Result, SequenceFileInput};
use howdah_shell::{RecordFormat, Shell};

pub(crate) fn run(mut conf: Configuration, args: &[String]) -> Result<ExitCode> {
    let args = take_generic_options(&mut conf, args)?;
    let cluster = howdah::cluster(conf)?;
    let print = |format, path: &Path, out: &mut dyn Write| {
        print_records(&cluster, format, path, out).map_err(io::Error::other)
    };
    Ok(Shell::new(cluster.conf(), cluster.file_systems()).with_records(&print).main(args))
}

/// Applies them, and gives the rest. They stand before the command, whose own flags may look the
/// same, as in `-expunge -fs` and `fsck / -files`.
pub(crate) fn take_generic_options<'a>(
    conf: &mut Configuration,
    args: &'a [String],
) -> Result<&'a [String]> {
    let mut count = 0;
    while let Some(arg) = args.get(count) {
        count += match arg.as_str() {
            "-D" | "-conf" | "-fs" | "-jt" | "-files" | "-archives" | "-libjars" => 2,
            joined if joined.starts_with("-D") && joined.contains('=') => 1,
            _ => break,
        };
    }
    let (generic, rest) = args.split_at(count.min(args.len()));
    howdah::apply_generic_options(conf, generic)?;
    Ok(rest)
}

fn print_records(
    cluster: &Cluster,
    format: RecordFormat,
    path: &Path,
    out: &mut dyn Write,
) -> Result {
    let mut line = Vec::new();
    match format {
        RecordFormat::Avro => cluster.read(AvroAsTextInput::new(path), |json, _| {
            Ok(out.write_all(json).and_then(|()| out.write_all(b"\n"))?)
        }),
        RecordFormat::SequenceFile => {
            cluster.read(SequenceFileInput::<Any, Any>::new(path), |key, value| {
                line.clear();
                for (datum, end) in [(key, b'\t'), (value, b'\n')] {
                    Any::write_text(datum, &mut line);
                    line.push(end);
                }
                Ok(out.write_all(&line)?)
            })
        }
    }
}

//! `launch_container.sh`.
//!
//! As in Hadoop, a container's variables and its command stand in double quotes with nothing
//! escaped, so bash expands them. Spark's quoting relies on that.

use std::collections::BTreeMap;

use howdah_yarn_protocol::proto::LaunchContext;

const ADD_OPENS: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED \
    --add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED";

/// The node's `own` variables are taken as they are. They and the `admin`'s outrank the container's.
pub fn script(
    context: &LaunchContext,
    log_dir: &str,
    own: &[(&str, String)],
    admin: &[(String, String)],
) -> String {
    let expand = |text: &str| {
        let text = text.replace("<LOG_DIR>", log_dir).replace("<CPS>", ":");
        text.replace("<ADD_OPENS>", ADD_OPENS).replace("{{", "$").replace("}}", "")
    };
    let mut script = String::from("#!/bin/bash\nset -o pipefail -e\n");
    let given = context.environment.iter().map(|entry| (&entry.key, &entry.value));
    let given = given.chain(admin.iter().map(|(name, value)| (name, value)));
    let mut variables = BTreeMap::from_iter(given.map(|(name, value)| (&**name, expand(value))));
    for (name, value) in own {
        variables.remove(name);
        script += &format!("export {name}='{}'\n", value.replace('\'', r"'\''"));
    }
    variables.insert("JVM_PID", "$$".into());
    for (name, value) in in_order_of_use(variables) {
        script += &format!("export {name}=\"{value}\"\n");
    }
    script + &format!("exec /bin/bash -c \"{}\"\n", expand(&context.command.join(" ")))
}

/// Puts each variable after those that its value names. A circle is cut where it closes.
fn in_order_of_use(mut waiting: BTreeMap<&str, String>) -> Vec<(&str, String)> {
    let (mut ordered, mut begun) = (Vec::new(), Vec::new());
    while let Some(last) = begun.pop().or_else(|| waiting.pop_first()) {
        let needed = named_in(&last.1).find_map(|name| waiting.remove_entry(name));
        match needed {
            Some(needed) => begun.extend([last, needed]),
            None => ordered.push(last),
        }
    }
    ordered
}

fn named_in(value: &str) -> impl Iterator<Item = &str> {
    value.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches(['{', '#'])
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    })
}

#[cfg(test)]
mod tests {
    use howdah_yarn_protocol::proto::StringEntry;

    use super::*;

    #[test]
    fn markers_are_replaced_and_variables_come_before_their_uses() {
        let environment =
            [("A", "{{B}}<CPS>${C}/x"), ("B", "$A$B"), ("C", "<LOG_DIR>"), ("USER", "x")];
        let context = LaunchContext {
            environment: environment
                .map(|(key, value)| StringEntry { key: key.into(), value: value.into() })
                .into(),
            command: vec!["{{A}}/run".into(), "'\\$x' 1><LOG_DIR>/stdout".into()],
            ..Default::default()
        };
        let expected = r#"#!/bin/bash
set -o pipefail -e
export USER='o'\''neil'
export B="$A$B"
export C="/logs"
export A="$B:${C}/x"
export JVM_PID="$$"
exec /bin/bash -c "$A/run '\$x' 1>/logs/stdout"
"#;
        assert_eq!(script(&context, "/logs", &[("USER", "o'neil".into())], &[]), expected);
    }
}

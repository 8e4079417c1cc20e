//! `howdah jar` and its kin, with scripts in place of Java and Maven.
//! `cargo xtask interop` runs the real ones.

use crate::shell::{Shell, assert_says};

const JAVA: &str = r#"#!/bin/sh
echo "java $*"
echo "client $CLASSPATH"
echo "containers $HOWDAH_HADOOP_JARS"
for arg; do case $arg in -Dlog4j.configuration=*) read -r line < "${arg#*file:}"; echo "$line"; esac; done
exit ${JAVA_EXIT:-0}
"#;
const MAVEN: &str = "#!/bin/sh
/bin/mkdir draft; : > draft/hadoop-common-3.5.0.jar; exit ${MAVEN_EXIT:-0}";
const FETCHED: &str = ".data/howdah/hadoop-3.5.0/share/hadoop/common/*";
const A_JAR: &str = "the bytes of a jar that is not empty";

/// The path has only `howdah` and what is in `mocks`.
fn alone(script: &str) -> String {
    format!("unset JAVA_HOME; PATH=$PWD/mocks:${{PATH%%:*}}; {script}")
}

fn install(shell: &Shell, name: &str, script: &str) {
    shell.file(&format!("mocks/{name}"), script).run("chmod +x mocks/*");
}

fn with_java_and_jars() -> Shell {
    let shell = Shell::new();
    install(&shell, "java", JAVA);
    install(&shell, "mvn", MAVEN);
    shell.file("my.jar", A_JAR).run(&alone("howdah fetch-jars"));
    shell
}

#[test]
fn each_thing_that_is_missing_is_named_with_its_fix() {
    let (shell, run) = (Shell::new(), alone("howdah jar my.jar Main"));
    shell.refuses(&run, &["there is no jar my.jar"]);
    shell.file("my.jar", A_JAR).refuses(&run, &["no java", "install Java", "JAVA_HOME"]);
    shell.refuses("JAVA_HOME=tmp howdah jar my.jar", &["JAVA_HOME is tmp", "no bin/java"]);
    install(&shell, "java", JAVA);
    shell.refuses(&run, &["`howdah fetch-jars`", "HADOOP_HOME"]);
    shell.refuses(&alone("howdah fetch-jars"), &["no mvn", "install Maven"]);
    install(&shell, "mvn", MAVEN);
    shell.refuses(&alone("MAVEN_EXIT=1 howdah fetch-jars"), &["Maven failed"]);
    shell.refuses("howdah classpath", &["`howdah fetch-jars`"]);
    shell.run(&alone("howdah fetch-jars; MAVEN_EXIT=1 howdah fetch-jars"));
    assert_says(&shell.run(&run).0, &["RunJar my.jar Main\n", FETCHED, "log4j.rootLogger=INFO"]);
}

#[test]
fn the_job_gets_its_options_and_gives_its_exit_code() {
    let shell = with_java_and_jars();
    let script = "export HADOOP_HEAPSIZE_MAX=300 HADOOP_CLIENT_OPTS='-Da=b -Dc=d' JAVA_EXIT=7
        howdah yarn jar my.jar -libjars x.jar || echo code $?";
    let said = shell.run(&alone(script)).0;
    assert_says(&said, &["-Xmx300m", "-Da=b -Dc=d org.", "my.jar -libjars x.jar\n", "code 7"]);
}

#[test]
fn jars_come_from_a_home_else_the_class_path_else_the_fetched_folder() {
    let shell = with_java_and_jars();
    shell.file("real/share/hadoop/common/hadoop-common-3.4.2.jar", "");
    shell.file("real/share/hadoop/mapreduce/app.jar", "").file("conf/log4j.properties", "");
    shell.file("lib/hadoop-common-3.4.1.jar", "").run("howdah links links");
    let real = "real/share/hadoop/common/*:real/share/hadoop/mapreduce/*";
    for (variables, client, containers) in [
        ("HADOOP_HOME=links HADOOP_CLASSPATH=my.jar", &*format!("{FETCHED}:my.jar"), FETCHED),
        ("HADOOP_CLASSPATH='lib/*'", "lib/*", "lib/*"),
        ("HADOOP_HOME=real HADOOP_CLASSPATH='lib/*'", &format!("{real}:lib/*"), real),
    ] {
        let said = shell.run(&alone(&format!("{variables} howdah --config conf jar my.jar"))).0;
        let said = said.replace(shell.path("").to_str().unwrap(), "");
        assert!(
            said.ends_with(&format!("client conf:{client}\ncontainers {containers}\n")),
            "{said}"
        );
    }
    let listed = shell.run("HADOOP_CLASSPATH='lib/*' howdah mapred classpath --glob").0;
    assert!(listed.ends_with("/lib/hadoop-common-3.4.1.jar\n"), "{listed}");
}

#[test]
fn howdah_stands_in_for_hadoops_two_jars_unless_they_can_run() {
    let shell = with_java_and_jars();
    shell
        .file("poem", "to be")
        .file("hadoop-mapreduce-examples.jar", A_JAR)
        .run("howdah links home");
    let count = |jar: &str| shell.run(&alone(&format!("howdah jar {jar} wordcount poem")));
    for jar in ["/none/hadoop-mapreduce-examples.jar", "home/share/hadoop/mapreduce/*.jar"] {
        assert_eq!(count(jar).0, "be\t1\nto\t1\n");
    }
    assert_says(&count("hadoop-mapreduce-examples.jar").0, &["RunJar"]);
    shell.run("rm mocks/java");
    let (counts, log) = count("hadoop-mapreduce-examples.jar");
    assert_eq!(counts, "be\t1\nto\t1\n");
    assert_says(&log, &["Howdah stands in", "no java"]);
}

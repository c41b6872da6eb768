use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use crate::{PATIENCE, command};

const CLASS_PATH_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath";
/// Older Hadoop jars ask for a file that the JDK has not had since Java 9.
const EXCLUSIONS: &str =
    "<exclusions><exclusion><groupId>jdk.tools</groupId><artifactId>*</artifactId></exclusion></exclusions>";

/// The directory of a JDK's programs. The default is whatever `PATH` has.
#[derive(Clone, Default, Hash)]
pub struct Jdk(PathBuf);

impl Jdk {
    /// Looks in `JAVA_HOME`, then where Debian keeps JDKs.
    pub fn at_least(release: u32) -> Option<Self> {
        let installed = fs::read_dir("/usr/lib/jvm").into_iter().flatten().flatten().map(|entry| entry.path());
        let release_of = |home: &Path| -> Option<u32> {
            let facts = fs::read_to_string(home.join("release")).ok()?;
            facts.split_once("JAVA_VERSION=\"")?.1.split(['.', '"']).next()?.parse().ok()
        };
        let mut homes = env::var_os("JAVA_HOME").map(PathBuf::from).into_iter().chain(installed);
        let home = homes.find(|home| release_of(home) >= Some(release) && home.join("bin/javac").is_file());
        home.map(|home| Self(home.join("bin")))
    }
}

/// A small Java program and the jars that it needs.
///
/// Maven keeps the jars in its own cache. The class path and the classes are kept under `target/java`, so only the
/// first use is slow.
pub struct Java {
    jdk: Jdk,
    class: String,
    class_path: String,
}

impl Java {
    /// Compiles `source`, which declares the public class `class` in no package. Each of `artifacts` is
    /// `group:artifact:version` or `group:artifact:version:classifier`, and brings its dependencies.
    pub fn compile(class: &str, source: &str, artifacts: &[&str]) -> Self {
        Self::compile_on(&Jdk::default(), class, source, artifacts)
    }

    pub fn compile_on(jdk: &Jdk, class: &str, source: &str, artifacts: &[&str]) -> Self {
        let jars = cached("jars", artifacts, |dir| {
            fs::write(dir.join("pom.xml"), pom(artifacts)).expect("the POM is written");
            // Maven keeps the caller's environment, which may say how to reach the registry.
            finish(Command::new("mvn").current_dir(dir).args(["-B", "-q", CLASS_PATH_GOAL, "-Dmdep.outputFile=path"]));
        });
        let jars = fs::read_to_string(jars.join("path")).expect("Maven wrote the class path");
        let classes = cached(class, (source, &jars, jdk), |dir| {
            let file = format!("{class}.java");
            fs::write(dir.join(&file), source).expect("the source is written");
            finish(command(jdk.0.join("javac")).current_dir(dir).args([
                "-encoding",
                "UTF-8",
                "-proc:none",
                // The jars of others have faults of their own.
                "-Xlint:all,-path,-classfile",
                "-Werror",
                "-cp",
                &jars,
                &file,
            ]));
        });
        Self { jdk: jdk.clone(), class: class.to_owned(), class_path: format!("{}:{jars}", classes.display()) }
    }

    /// The command that runs the program, with `options` for the JVM. Add the program's arguments to it.
    pub fn command(&self, options: &[&str]) -> Command {
        let mut command = command(self.jdk.0.join("java"));
        command.arg("-Dfile.encoding=UTF-8").args(options).args(["-cp", &self.class_path, &self.class]);
        command
    }
}

/// A running program that answers each line of its input with one line of output.
///
/// It is killed when dropped. One that is kept in a `static` is never dropped, so it must exit at the end of its
/// input, which comes however the test process ends.
pub struct Conversation {
    child: Child,
    questions: ChildStdin,
    answers: Receiver<String>,
    log: PathBuf,
}

impl Conversation {
    /// The program's standard error goes to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let errors = File::create(log).expect("the log file opens");
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let (questions, output) = child.stdin.take().zip(child.stdout.take()).expect("both ends are piped");
        let (sender, answers) = channel();
        thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, questions, answers, log: log.to_owned() }
    }

    #[track_caller]
    pub fn ask(&mut self, question: &str) -> String {
        let answer =
            writeln!(self.questions, "{question}").ok().and_then(|()| self.answers.recv_timeout(PATIENCE).ok());
        let Some(answer) = answer else {
            let log = fs::read(&self.log).unwrap_or_default();
            panic!("no answer to `{question}`:\n{}", String::from_utf8_lossy(&log[log.len().saturating_sub(8192)..]));
        };
        answer
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The directory that `fill` has filled for `key`, now or in an earlier run.
fn cached(name: &str, key: impl Hash, fill: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/java");
    let dir = root.join(format!("{name}-{:016x}", hasher.finish()));
    fs::create_dir_all(&dir).expect("the cache directory is made");
    // Tests run side by side, and Maven's own cache does not bear two writers.
    let lock = File::create(root.join("lock")).expect("the lock file opens");
    lock.lock().expect("the cache can be locked");
    let done = dir.join("done");
    if !done.exists() {
        fill(&dir);
        File::create(done).expect("the cache is writable");
    }
    dir
}

fn finish(command: &mut Command) {
    let program = command.get_program().to_owned();
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {program:?}: {error}"));
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{program:?} failed:\n{}", String::from_utf8_lossy(&printed));
}

fn pom(artifacts: &[&str]) -> String {
    let dependency = |artifact: &&str| {
        let parts = ["groupId", "artifactId", "version", "classifier"].into_iter().zip(artifact.split(':'));
        let elements: String = parts.map(|(tag, value)| format!("<{tag}>{value}</{tag}>")).collect();
        format!("<dependency>{elements}{EXCLUSIONS}</dependency>\n")
    };
    let dependencies: String = artifacts.iter().map(dependency).collect();
    format!(
        "<project><modelVersion>4.0.0</modelVersion>\n\
         <groupId>weir</groupId><artifactId>jars</artifactId><version>0</version>\n\
         <dependencies>\n{dependencies}</dependencies></project>\n"
    )
}

//! What is run for an item. Its attributes fill in words, and never choose how many there are or become code.

use std::path::{Component, Path};
use std::process::Command;

use weir_api::policy::{self, Access};
use weir_api::prelude::*;
use weir_expr::Expression;

use super::{ExecuteStreamCommand, Strategy};
use crate::{arguments, process};

const ARGUMENT_PREFIX: &str = "command.argument.";
const SHELLS: [&str; 7] = ["ash", "bash", "dash", "fish", "ksh", "sh", "zsh"];

pub struct Invocation {
    program: Expression,
    /// The program as it is without attributes.
    plain_program: String,
    arguments: Vec<Expression>,
    separator: char,
    directory: Option<Expression>,
    variables: Dynamic<String>,
}

pub struct Prepared {
    pub command: Command,
    pub program: String,
    pub arguments: String,
    /// Whether the item chose the program or the directory, and so is at fault if they do not exist.
    pub is_chosen_by_item: bool,
}

/// With its last slash.
fn directory_of(program: &str) -> &str {
    program.trim_end_matches(|character| character != '/')
}

impl Invocation {
    pub fn new(settings: &ExecuteStreamCommand, setup: &Setup<'_>) -> Result<Self> {
        const PATH: &str = "Command Path";
        policy::check_programs().or_blame(PATH)?;
        let program = settings.command_path.expression().clone();
        let plain_program = program.evaluate(&NoAttributes).or_blame(PATH)?.into_owned();
        if plain_program.trim().is_empty() {
            return Err(Error::property(PATH, "it must name a program, or the directory from which attributes choose"));
        }
        let (mut numbered, mut variables) = (Vec::new(), Vec::new());
        for (name, value) in &settings.dynamic {
            match name.strip_prefix(ARGUMENT_PREFIX).and_then(|index| index.parse::<u64>().ok()) {
                Some(index) => numbered.insert(numbered.partition_point(|&(other, _)| other < index), (index, value)),
                None => variables.push((name.clone(), value.clone())),
            }
        }
        let (sources, separator) = match settings.command_arguments_strategy {
            Strategy::Dynamic => (numbered.into_iter().map(|(_, value)| value.clone()).collect(), '\t'),
            Strategy::Property if !numbered.is_empty() && setup.dialect() == Dialect::Native => {
                return Err(Error::property("Command Arguments Strategy", "numbered arguments need `dynamic` here"));
            }
            Strategy::Property => {
                let text = settings.command_arguments.as_ref().map_or("", |it| it.expression().source());
                let delimiter = arguments::delimiter(&settings.argument_delimiter)?;
                (arguments::split(if text.trim().is_empty() { "" } else { text }, delimiter, true)?, delimiter)
            }
        };
        let parse = |source: &String| Expression::parse(source, setup.scope()).or_blame("Command Arguments");
        let arguments = sources.iter().map(parse).collect::<Result<Vec<_>>>()?;
        refuse_variable_script(&plain_program, &arguments)?;
        let directory = settings.working_directory.as_ref().map(|it| it.expression().clone());
        Ok(Self { program, plain_program, arguments, separator, directory, variables })
    }

    pub fn prepare(&self, item: &Item) -> Result<Prepared> {
        let program = self.program.evaluate(item)?.into_owned();
        let (mut is_chosen_by_item, home) = (program != self.plain_program, directory_of(&self.plain_program));
        if is_chosen_by_item && (home.is_empty() || directory_of(&program) != home) {
            return Err(Error::invalid(
                "attributes may only choose a program in the directory that Command Path names",
            ));
        }
        let (mut command, mut arguments) = (process::command(&program), String::new());
        for (index, argument) in self.arguments.iter().enumerate() {
            let argument = argument.evaluate(item)?;
            command.arg(&*argument);
            arguments.extend((index > 0).then_some(self.separator));
            arguments += &argument;
        }
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
        if let Some(expression) = &self.directory
            && let directory = expression.evaluate(item)?
            && !directory.trim().is_empty()
        {
            let (directory, varies) = (Path::new(&*directory), expression.constant().is_none());
            if varies && directory.components().any(|part| part == Component::ParentDir) {
                return Err(Error::invalid("the working directory has `..` in it"));
            }
            let access = if directory.is_dir() { Access::Read } else { Access::Write };
            let made = policy::check(directory, access).and_then(|()| std::fs::create_dir_all(directory));
            let doing = "cannot use the working directory";
            if varies { made.or_invalid(doing) } else { made.or_unavailable(doing) }?;
            command.current_dir(directory);
            is_chosen_by_item |= varies;
        }
        Ok(Prepared { command, program, arguments, is_chosen_by_item })
    }
}

/// The shell may be the program, or be started by one such as `sudo` or `timeout`.
fn refuse_variable_script(program: &str, arguments: &[Expression]) -> Result<()> {
    let is_shell = |word: &str| SHELLS.contains(&&word[directory_of(word).len()..]);
    let (mut in_shell, mut awaits_script) = (is_shell(program), false);
    for argument in arguments {
        match argument.constant() {
            None if awaits_script => {
                let remedy = "give the value as a further argument, as in `-c;echo $1;sh;${name}`";
                let cause = format!("an expression in a shell's script would be run as code; {remedy}");
                return Err(Error::property("Command Arguments", cause));
            }
            Some(option) if in_shell && option.starts_with('-') => {
                awaits_script |= !option.starts_with("--") && option.contains('c');
            }
            Some(_) if awaits_script => break,
            Some(word) => in_shell |= is_shell(word),
            None => {}
        }
    }
    Ok(())
}

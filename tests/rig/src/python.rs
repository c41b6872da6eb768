use std::process::Command;

use crate::command;

/// A program of the environment that has the packages of `tests/python-packages.txt`, such as `python`.
pub fn python_program(name: &str) -> Command {
    let mut program = command(format!("/opt/weir-tests/python/bin/{name}"));
    program.env("PYTHONUNBUFFERED", "1").env("PYTHONDONTWRITEBYTECODE", "1");
    program
}

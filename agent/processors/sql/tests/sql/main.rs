//! Each database starts once, and goes through all the scenarios.

mod connecting;
mod reading;
mod support;
mod writing;

use support::Database;

fn common(database: &Database) {
    writing::values_pass_unchanged(database);
    writing::a_violation_fails_one_item(database);
    writing::statement_types(database);
    writing::fragments(database);
    writing::faults_of_the_set_up_hold_the_queue(database);
    reading::execute(database);
    reading::ties_are_neither_missed_nor_repeated(database);
    reading::starting_points(database);
    reading::pages(database);
    reading::tables(database);
    reading::look_ups(database);
    connecting::odbc(database);
}

#[test]
fn postgresql() {
    let database = Database::postgres();
    common(&database);
    reading::a_large_result_goes_on_after_a_restart(&database);
    writing::moments_and_nested_values(&database);
    writing::a_deadlock_is_retried(&database);
    connecting::passwords(&database);
    connecting::delivery(&database);
}

#[test]
fn mariadb() {
    let database = Database::mariadb();
    common(&database);
    writing::moments_and_nested_values(&database);
    writing::a_deadlock_is_retried(&database);
    connecting::passwords(&database);
    connecting::delivery(&database);
}

#[test]
fn sqlite() {
    common(&Database::sqlite());
}

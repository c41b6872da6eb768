//! Seeded queries, answered by SQLite too. They keep to where the dialects agree.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::{Value, json};

const ROWS: usize = 25;
const QUERIES: usize = 600;

struct Generator(Rng);

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.0.usize(..choices.len())]
    }

    /// Fills each `{kind}` of a template, to at most `depth` further levels.
    fn fill(&mut self, template: &str, depth: u32) -> String {
        let Some((before, (kind, after))) =
            template.split_once('{').and_then(|(it, rest)| Some((it, rest.split_once('}')?)))
        else {
            return template.to_owned();
        };
        let (leaves, branches) = grammar(kind);
        let is_leaf = branches.is_empty() || !leaves.is_empty() && (depth == 0 || self.0.u8(..3) == 0);
        let chosen = self.pick(if is_leaf { leaves } else { branches });
        format!("{before}{}{}", self.fill(chosen, depth.saturating_sub(1)), self.fill(after, depth))
    }

    fn row(&mut self, id: usize) -> Value {
        let text = self.pick(&["", "a", "ab", "Ab", "b a", "ba%", " é"]);
        let [a, b, x, s] = [
            json!(self.0.i32(-3..6)),
            json!(self.0.i32(0..3)),
            json!(f64::from(self.0.i32(-8..20)) / 4.0),
            json!(text),
        ]
        .map(|value| if self.0.u8(..6) == 0 { Value::Null } else { value });
        json!({"id": id, "a": a, "b": b, "x": x, "s": s})
    }
}

fn grammar(kind: &str) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        "int" => (
            &["a", "b", "id", "0", "2", "(-3)"],
            &[
                "({int} + {int} * {int})",
                "({int} - {int})",
                "({int} / NULLIF({int}, 0))",
                "({int} % 3)",
                "ABS({int})",
                "LENGTH({text})",
                "CAST({real} AS INTEGER)",
                "COALESCE({int}, {int})",
                "CASE WHEN {test} THEN {int} ELSE {int} END",
                "CASE {int} WHEN 1 THEN {int} WHEN {int} THEN 5 END",
            ],
        ),
        "real" => (&["x", "1.5e0"], &["({real} + {int})", "({real} / 4)", "({real} * {real})", "ROUND({real})"]),
        "text" => (
            &["s", "s", "'a'", "'b'"],
            &[
                "({text} || {text})",
                "LOWER({text})",
                "TRIM({text})",
                "REPLACE({text}, 'a', 'xy')",
                "SUBSTRING({text}, 2, 2)",
            ],
        ),
        "test" => (
            &["a > 1", "s IS NULL", "x <= 2", "b <> 1"],
            &[
                "({test} AND {test} OR {test})",
                "(NOT {test})",
                "{int} {comparison} {int}",
                "{real} {comparison} {int}",
                "{text} {comparison} {text}",
                "{int} {not} BETWEEN {int} AND {int}",
                "{int} {not} IN (3, 1, 0)",
                "{int} {not} IN ({int}, {int})",
                "{int} {not} IN (SELECT a FROM FLOWFILE WHERE {test})",
                "{text} {not} LIKE '%a_'",
                "{int} IS {not} DISTINCT FROM {int}",
                "({test}) IS {not} TRUE",
                "{int} < (SELECT MAX({int}) - 2 FROM FLOWFILE)",
                "{not} EXISTS (SELECT id FROM FLOWFILE WHERE {test})",
            ],
        ),
        "value" => (&["{int}", "{real}", "{text}"], &[]),
        "comparison" => (&["=", "<>", "<", "<=", ">", ">="], &[]),
        "not" => (&["", "NOT"], &[]),
        "direction" => (&["NULLS LAST", "NULLS FIRST", "DESC NULLS LAST", "DESC NULLS FIRST"], &[]),
        "aggregate" => {
            (&["COUNT(*)", "COUNT({value})", "SUM({int})", "AVG({real})", "MIN({value})", "MAX({value})"], &[])
        }
        "summary" => (
            &["{aggregate}", "{aggregate} FILTER (WHERE {test})", "COUNT(DISTINCT {value})", "SUM(DISTINCT {int})"],
            &[],
        ),
        "window" => (
            &[
                "{aggregate} OVER ({partition})",
                "{aggregate} OVER ({partition} ORDER BY a {direction})",
                "{aggregate} OVER ({partition} ORDER BY id ROWS BETWEEN {frame})",
                "FIRST_VALUE({value}) OVER ({partition} ORDER BY id DESC ROWS BETWEEN {frame})",
                "LAST_VALUE({value}) OVER ({partition} ORDER BY id ROWS BETWEEN {frame})",
                "RANK() OVER ({partition} ORDER BY s {direction})",
                "DENSE_RANK() OVER ({partition} ORDER BY x {direction})",
                "ROW_NUMBER() OVER ({partition} ORDER BY a {direction}, id)",
                "LAG({value}) OVER ({partition} ORDER BY id)",
                "LEAD({int}, 2, a) OVER ({partition} ORDER BY id)",
            ],
            &[],
        ),
        "partition" => (&["", "PARTITION BY b", "PARTITION BY s, b"], &[]),
        "frame" => (
            &[
                "2 PRECEDING AND CURRENT ROW",
                "3 PRECEDING AND 2 PRECEDING",
                "1 FOLLOWING AND 3 FOLLOWING",
                "UNBOUNDED PRECEDING AND 1 PRECEDING",
                "UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
            ],
            &[],
        ),
        "join" => (&["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"], &[]),
        "on" => (&["l.a = r.a", "r.x = l.a AND l.id < r.id", "l.s = r.s AND l.b = r.b", "l.a > r.a + 5"], &[]),
        "combine" => (&["UNION", "UNION ALL", "INTERSECT", "EXCEPT"], &[]),
        "sorted" => (&["ORDER BY 1 {direction}, 2 {direction}"], &[]),
        _ => (
            &[
                "SELECT {value} p, {value} q FROM FLOWFILE WHERE {test}",
                "SELECT id p, {value} q FROM FLOWFILE ORDER BY ({int} + a) {direction}, id LIMIT 5 OFFSET 2",
                "SELECT DISTINCT {value} p, {int} q FROM FLOWFILE {sorted}",
                "SELECT {summary} p, {summary} q FROM FLOWFILE WHERE {test}",
                "SELECT k p, {summary} q FROM (SELECT *, {value} k FROM FLOWFILE) GROUP BY k HAVING COUNT(*) > 1 {sorted}",
                "SELECT b + 1 p, SUM(COUNT(*)) OVER (ORDER BY b + 1 {direction}) q FROM FLOWFILE GROUP BY b + 1 {sorted}",
                "SELECT {window} p, {window} q FROM FLOWFILE ORDER BY id",
                "SELECT id p, {window} q FROM FLOWFILE WHERE {test} {sorted}",
                "WITH w AS (SELECT * FROM FLOWFILE WHERE {test}) SELECT l.id p, r.id q FROM w l {join} w r ON {on} {sorted}",
                "SELECT {int} p, s q FROM FLOWFILE {combine} SELECT {int}, s FROM FLOWFILE WHERE {test} {sorted}",
            ],
            &[],
        ),
    }
}

/// One list of records for each query.
fn ask_sqlite(rows: &[Value], queries: &[String]) -> Vec<Vec<Value>> {
    let mut script = format!(
        ".bail on\nPRAGMA case_sensitive_like = ON;
        CREATE TABLE FLOWFILE(id INTEGER, a INTEGER, b INTEGER, x REAL, s TEXT);
        INSERT INTO FLOWFILE SELECT value->>'id', value->>'a', value->>'b', value->>'x', value->>'s' FROM json_each('{}');
        \n.mode json\n",
        json!(rows)
    );
    script.extend(queries.iter().map(|sql| format!("{sql};\n.print @\n")));
    let command = Command::new("sqlite3").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut sqlite = command.expect("sqlite3 is installed by tests/install-packages");
    let mut input = sqlite.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(script.as_bytes()));
    let output = sqlite.wait_with_output().unwrap();
    assert!(output.status.success());
    let records = |text: &str| if text.is_empty() { Vec::new() } else { serde_json::from_str(text).unwrap() };
    String::from_utf8(output.stdout).unwrap().split_terminator("@\n").map(records).collect()
}

fn is_same(ours: &Value, theirs: &Value) -> bool {
    ["p", "q"].iter().all(|name| match (ours[name].as_f64(), theirs[name].as_f64()) {
        (Some(ours), Some(theirs)) => (ours - theirs).abs() <= 1e-12 * ours.abs(),
        _ => ours[name] == theirs[name],
    })
}

#[test]
fn agrees_with_sqlite() {
    let mut generator = Generator(Rng::with_seed(7));
    let rows: Vec<_> = (0..ROWS).map(|id| generator.row(id)).collect();
    let queries: Vec<_> = (0..QUERIES).map(|_| generator.fill("{query}", 4)).collect();
    let expected = ask_sqlite(&rows, &queries);
    assert_eq!(expected.len(), QUERIES);
    // Whole doubles are spelt as integers, as devices write them.
    let input = json!(rows).to_string().replace(".0,", ",").replace(".0}", "}");
    for ((sql, result), expected) in queries.iter().zip(super::results(&input, &queries)).zip(expected) {
        let lines = result.unwrap_or_else(|reason| panic!("{sql}: {reason}"));
        let records: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let agrees = records.len() == expected.len() && records.iter().zip(&expected).all(|(a, b)| is_same(a, b));
        assert!(agrees, "{sql}\nours:   {}\ntheirs: {}", json!(records), json!(expected));
    }
}

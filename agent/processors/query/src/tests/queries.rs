use super::{check, results, rig};

const READINGS: &str = r#"{"id":1,"site":"a","v":1,"tags":["x","y"]}
{"id":2,"site":"b","v":2.50,"tags":[]}
{"id":3,"site":"a","v":null,"tags":["y"]}"#;

#[test]
fn names_and_clauses() {
    check(
        READINGS,
        &[
            (
                "select *, 'p' as \"my Site\" from flowfile where ID = 2;",
                r#"{"id":2,"site":"b","v":2.50,"tags":[],"my Site":"p"}"#,
            ),
            ("SELECT ID, id + 1, f.site, (v) FROM FlowFile f LIMIT 1", r#"{"ID":1,"EXPR$1":2,"site":"a","v":1}"#),
            ("SELECT id, id FROM FLOWFILE -- twice\n OFFSET 2 ROWS", r#"{"id":3,"id0":3}"#),
            ("SELECT v / 2 AS h FROM FLOWFILE FETCH FIRST ROW ONLY", r#"{"h":0.5}"#),
            ("SELECT id FROM FLOWFILE ORDER BY v DESC", r#"{"id":3} {"id":2} {"id":1}"#),
            ("SELECT -id AS id FROM FLOWFILE ORDER BY id + 0 LIMIT 1", r#"{"id":-3}"#),
            (
                "SELECT AVG(id) a, AVG(v) b, MAX(v) c, VAR_SAMP(id) d FROM FLOWFILE",
                r#"{"a":2,"b":1.75,"c":2.50,"d":1.0}"#,
            ),
            (
                "SELECT site, SUM(id) AS id FROM FLOWFILE GROUP BY site ORDER BY SUM(id) LIMIT 1",
                r#"{"site":"b","id":2}"#,
            ),
            ("SELECT LISTAGG(site, '; ') l, COLLECT(id) c FROM FLOWFILE", r#"{"l":"a; b; a","c":[1,2,3]}"#),
            ("SELECT COUNT(*) c, SUM(id) s FROM FLOWFILE WHERE id > 9", r#"{"c":0,"s":null}"#),
            ("SELECT id FROM FLOWFILE WHERE v > (SELECT AVG(v) FROM FLOWFILE)", r#"{"id":2}"#),
            ("SELECT id FROM FLOWFILE WHERE id IN (SELECT CAST(id + 2 AS VARCHAR) FROM FLOWFILE)", r#"{"id":3}"#),
            (
                "SELECT id, tag, at FROM FLOWFILE CROSS JOIN UNNEST(FLOWFILE.tags) WITH ORDINALITY AS t(tag, at) WHERE tag = 'y'",
                r#"{"id":1,"tag":"y","at":2} {"id":3,"tag":"y","at":1}"#,
            ),
            (
                "WITH places(site, city) AS (VALUES ('b', 'Oslo')) SELECT id, city FROM FLOWFILE f JOIN places p ON p.site = f.site",
                r#"{"id":2,"city":"Oslo"}"#,
            ),
            (
                "SELECT id, RANK() OVER w r FROM FLOWFILE WINDOW w AS (PARTITION BY site ORDER BY id DESC) QUALIFY r = 1",
                r#"{"id":3,"r":1} {"id":2,"r":1}"#,
            ),
            ("SELECT (SELECT id FROM FLOWFILE) FROM FLOWFILE", "!gave several rows"),
            ("SELECT colour FROM FLOWFILE", "!there is no column `colour` among (id, site, v, tags)"),
            ("SELECT id FROM FLOWFILE a, FLOWFILE b", "!`id` is ambiguous"),
            ("SELECT 6 / (id - 2) FROM FLOWFILE", "!record 2: query `result`: division by zero"),
        ],
    );
    check(r#"{"a":1,"A":2}"#, &[("SELECT A, a FROM FLOWFILE", r#"{"A":2,"a":1}"#)]);
}

#[test]
fn everyday_names_need_no_quotes() {
    let names =
        ["value", "timestamp", "time", "date", "user", "count", "position", "year", "level", "key", "type", "text"];
    let fields = names.map(|name| format!(r#""{name}":1"#));
    let case = |(name, field)| {
        (
            format!("SELECT {name} FROM FLOWFILE WHERE {name} IN (1) AND {name} > 0 ORDER BY {name}"),
            format!("{{{field}}}"),
        )
    };
    check(&format!("{{{}}}", fields.join(",")), &names.iter().zip(&fields).map(case).collect::<Vec<_>>());
}

#[test]
fn an_input_without_records_has_any_column() {
    let cases = [
        ("SELECT * FROM FLOWFILE WHERE a > 1 ORDER BY 2", ""),
        ("SELECT DISTINCT * FROM FLOWFILE", ""),
        ("SELECT COUNT(DISTINCT a) c, MAX(b) m FROM FLOWFILE", r#"{"c":0,"m":null}"#),
    ];
    check("[]", &cases);
}

#[test]
fn numbers_sort_by_value_at_any_length() {
    let sorted = ["-1e30", "-10", "-9.5", "-0.05", "0", "0.001", "0.01", "1", "1.05", "1.5", "10", "9007199254740992"];
    let long = ["9007199254740993", "100000000000000000000000000000000001", "100000000000000000000000000000000002"];
    let lines: Vec<_> = sorted.iter().chain(&long).map(|number| format!(r#"{{"n":{number}}}"#)).collect();
    let mut shuffled = lines.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    check(&shuffled.join("\n"), &[("SELECT n FROM FLOWFILE ORDER BY n", lines.join(" "))]);
    check(r#"{"n":100} {"n":1e2} {"n":100.00}"#, &[("SELECT DISTINCT n FROM FLOWFILE", r#"{"n":100}"#)]);
}

#[test]
fn more_than_fits_in_memory() {
    let line = |id: usize| format!("{{\"id\":{id},\"key\":\"{:0>500}\"}}\n", id % 5000);
    let input: String = (0..10_000).map(line).collect();
    let cases = [
        (
            "SELECT COUNT(*) c, MIN(n) a, MAX(n) b FROM (SELECT MAX(id) - MIN(id) n FROM FLOWFILE GROUP BY key)",
            r#"{"c":5000,"a":5000,"b":5000}"#,
        ),
        ("SELECT COUNT(DISTINCT key) c FROM FLOWFILE", r#"{"c":5000}"#),
        ("SELECT id FROM FLOWFILE ORDER BY key DESC OFFSET 9998 ROWS", r#"{"id":0} {"id":5000}"#),
        ("SELECT SUM(p) s FROM (SELECT id - LAG(id) OVER (PARTITION BY key) p FROM FLOWFILE)", r#"{"s":25000000}"#),
        ("SELECT 1 FROM FLOWFILE, (SELECT key a, key b, key c, key d FROM FLOWFILE)", "!takes more than 16 MiB"),
    ];
    check(&input, &cases);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (sql, named) in [
        ("DELETE FROM FLOWFILE", "DELETE"),
        ("SELECT a FROM FLOWFILE WHERE", "not a valid SQL query"),
        ("SELECT 1; SELECT 2", "not a valid SQL query"),
        ("SELECT a FROM readings", "no table `readings`"),
        ("SELECT soundex(a) FROM FLOWFILE", "SOUNDEX"),
        ("SELECT UPPER(a, b) FROM FLOWFILE", "UPPER does not take 2"),
        ("SELECT a, COUNT(*) FROM FLOWFILE", "`a` is neither in GROUP BY"),
        ("SELECT a FROM FLOWFILE WHERE SUM(a) > 1", "cannot be in WHERE"),
        ("SELECT a FROM FLOWFILE GROUP BY ROLLUP(a)", "ROLLUP"),
        ("SELECT CAST(a AS UUID) FROM FLOWFILE", "CAST AS UUID"),
        ("SELECT a & 1 FROM FLOWFILE", "`&`"),
        ("SELECT a FROM FLOWFILE WHERE a > ALL (SELECT 1)", "ALL"),
        ("SELECT a FROM FLOWFILE f WHERE EXISTS (SELECT 1 FROM FLOWFILE g WHERE g.a > f.a)", "correlated"),
        ("SELECT 1 FROM FLOWFILE a JOIN FLOWFILE b USING (id)", "USING"),
        ("SELECT a FROM FLOWFILE EXCEPT ALL SELECT b FROM FLOWFILE", "EXCEPT ALL"),
        ("WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r", "RECURSIVE"),
        ("SELECT NTILE(2) OVER () FROM FLOWFILE", "NTILE"),
        ("SELECT SUM(a) OVER (ORDER BY a RANGE 5 PRECEDING) FROM FLOWFILE", "RANGE BETWEEN 5 PRECEDING"),
        ("SELECT EXTRACT(JULIAN FROM a) FROM FLOWFILE", "JULIAN"),
        ("SELECT RPATH(a, '/b[') FROM FLOWFILE", "/b["),
        ("SELECT a SIMILAR TO '(' FROM FLOWFILE", "pattern `(`"),
        ("SELECT DATE '2024-02-30'", "2024-02-30"),
    ] {
        let problems = rig().dynamic("result", sql).problems();
        assert!(problems.contains(named), "{sql}: {problems}");
    }
}

#[test]
fn large_queries_run_or_are_refused() {
    let nested = |before: &str, after: &str, count| {
        format!("SELECT {}id{} FROM FLOWFILE", before.repeat(count), after.repeat(count))
    };
    let list = (3..20_000).map(|id| id.to_string()).collect::<Vec<_>>().join(",");
    let within = [
        nested("", "+1", 95),
        nested("ABS(", ")", 28),
        nested("", " = 1 OR id", 900) + " LIMIT 0",
        format!("SELECT id FROM FLOWFILE WHERE id IN ({list})"),
    ];
    assert!(results(READINGS, &within).iter().all(Result::is_ok));
    let cases = [
        (nested("", "+1", 2900), "!more than 100 operations"),
        (nested("", "+1", 6000), "!more than 3000 words"),
        (nested("(", ")", 900), "!nested too deeply"),
        (nested("(SELECT ", ")", 900), "!nested too deeply"),
        (nested("NULLIF(", ",1)", 17), "!more than 100000 operations"),
        (nested("* FROM (SELECT ", ")", 500), "!nested too deeply"),
        (format!("SELECT (1{}) COLLATE c", "+1".repeat(2900)), "!is not supported"),
        ("SELECT 1 UNION ".repeat(1400) + "SELECT 1", "!more than 64 SELECTs"),
        ("SELECT 1 ".to_owned() + &" ".repeat(300_000), "!longer than 256 KiB"),
    ];
    check(READINGS, &cases);
}

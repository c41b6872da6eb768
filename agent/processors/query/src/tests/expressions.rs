const RECORD: &str = r#"{"n":7,"t":"42","x":994.40,"nothing":null,"blank":"","id":123456789012345678901234567890123,
    "Name":"Zoë","tags":["a","b"],"person":{"name":"Ann","age":30,"born":"1990-02-03","pets":[{"name":"Rex"}]},
    "homes":[{"label":"home","state":"NY"},{"label":"work","state":"NJ"}]}"#;

/// Each line is an expression, an arrow and its value.
#[track_caller]
fn check(table: &str) {
    let case = |(expr, value): (&str, &str)| {
        let expected = if value.starts_with('!') { value.to_owned() } else { format!(r#"{{"v":{value}}}"#) };
        (format!("SELECT {expr} AS v FROM FLOWFILE"), expected)
    };
    let cases: Vec<_> = table.trim().lines().map(|line| case(line.split_once(" => ").unwrap())).collect();
    super::check(RECORD, &cases);
}

#[test]
fn arithmetic() {
    check(
        r#"
        7 / 2 => 3
        -7 / 2 => -3
        7 / 2.0 => 3.5
        1 / 3.0 => 0.3333333333333333
        0.1 + 0.2 => 0.3
        1.10 * 3 => 3.30
        1e0 / 4 => 0.25
        MOD(-7, 3) => -1
        2 + 3 * -n => -19
        t + 1 => 43
        x => 994.40
        x / 2 => 497.2
        n + nothing => null
        blank + 1 => null
        n / 0 => !query `result`: division by zero
        9223372036854775807 + n => !out of range
        name + 1 => !`Zoë` is not a number
        ABS(-2.50) => 2.50
        SIGN(-3) => -1
        ROUND(2.5) => 3
        ROUND(-2.345, 2) => -2.35
        ROUND(1250, -2) => 1300
        ROUND(1.005e0, 2) => 1.01
        TRUNCATE(2.789, 1) => 2.7
        FLOOR(-2.5) => -3
        CEIL(x) => 995.0
        POWER(2, 10) => 1024.0
        SQRT(-1) > 0 OR SQRT(-1) <= 0 => false
        x / 0 > 1e308 => true
        1.5 / (n - 7) => !division by zero
        FLOOR(PI * 100) => 314.0
        GREATEST(1, n, 3) => 7
        RAND() BETWEEN 0 AND 1 => true"#,
    );
}

#[test]
fn logic_and_comparison() {
    check(
        r#"
        nothing = 1 => null
        nothing = 1 AND FALSE => false
        nothing = 1 OR TRUE => true
        NOT (nothing = 1) => null
        (nothing = 1) IS NOT TRUE => true
        nothing IS NOT DISTINCT FROM NULL => true
        n IS DISTINCT FROM nothing => true
        n NOT IN (1, NULL) => null
        n IN (9, 7, 8) => true
        n IN ('7', '8') => true
        t IN (41, 42) => true
        n = '7' => true
        t > 5 => true
        t > '5' => false
        n <> '-' => true
        name > 5 => !`Zoë` cannot be compared with `5`
        blank > 5 => null
        x = 994.4 => true
        9007199254740993 > 9007199254740992 => true
        n NOT BETWEEN 1 AND 7 => false
        'a' < 'B' => false
        CASE n WHEN 1 THEN 'one' WHEN 7 THEN 'seven' END => "seven"
        CASE WHEN nothing > 1 THEN 1 END => null
        CASE WHEN n = 7 THEN 1 ELSE n / 0 END => 1
        COALESCE(nothing, x) => 994.40
        NULLIF(n, 7) => null"#,
    );
}

#[test]
fn text() {
    check(
        r#"
        UPPER(name) || '-' || n => "ZOË-7"
        'a' || nothing => null
        'it''s \n' => "it's \\n"
        CHAR_LENGTH(name) => 3
        SUBSTRING('hello' FROM 2 FOR 3) => "ell"
        SUBSTRING('hello', 0, 3) => "he"
        SUBSTRING('hello' FROM -1) => "hello"
        SUBSTRING(name, 3) => "ë"
        SUBSTRING('hello', 2, -1) => !negative
        POSITION('l' IN 'hello') => 3
        OVERLAY('hello' PLACING 'XY' FROM 2 FOR 3) => "hXYo"
        TRIM('  a ') => "a"
        TRIM(LEADING '0' FROM '00100') => "100"
        TRIM(TRAILING FROM ' a ') => " a"
        TRIM(BOTH FROM ' a ') => "a"
        REPLACE('a.b.c', '.', '--') => "a--b--c"
        INITCAP('hello wORLD-x') => "Hello World-X"
        name LIKE 'Z__' => true
        'abc' LIKE 'A%' => false
        'abc' LIKE 'a.c' => false
        'a%c' LIKE 'a!%_' ESCAPE '!' => true
        'abc' NOT LIKE 'a' || '%' => false
        name ILIKE 'zoË' => true
        'abc7' SIMILAR TO '(abc|x)[0-9]+' => true
        'ab' SIMILAR TO '[[:ALPHA:]]{2}%' => true
        'ab' SIMILAR TO 'a.' => false"#,
    );
}

#[test]
fn casts() {
    check(
        r#"
        CAST(' 12 ' AS INTEGER) => 12
        CAST(2.7 AS INT) => 2
        CAST(-2.7e0 AS BIGINT) => -2
        CAST(300 AS TINYINT) => !does not fit
        CAST(t AS DOUBLE) => 42.0
        CAST('1.5' AS FLOAT) => 1.5
        CAST(2.789 AS DECIMAL(5, 2)) => 2.78
        CAST(7 AS DECIMAL(5, 2)) => 7.00
        CAST(x AS DECIMAL(3, 1)) => !does not fit in DECIMAL(3, 1)
        CAST(x AS DECIMAL) => 994.40
        CAST(x AS VARCHAR) => "994.40"
        CAST(id AS VARCHAR) => "123456789012345678901234567890123"
        CAST('hello' AS VARCHAR(2)) => "he"
        CAST('a' AS CHAR(3)) => "a  "
        CAST(TRUE AS VARCHAR) => "TRUE"
        CAST('True' AS BOOLEAN) => true
        CAST(blank AS INT) => null
        CAST('nan' AS DOUBLE) => !not a number
        TRY_CAST(name AS INT) => null"#,
    );
}

#[test]
fn dates_and_times() {
    check(
        r#"
        CAST(DATE '2024-01-31' + INTERVAL '1' MONTH AS VARCHAR) => "2024-02-29"
        CAST(TIMESTAMP '2024-01-01 00:10:00' - INTERVAL '20' MINUTE AS VARCHAR) => "2023-12-31 23:50:00"
        CAST(TIMESTAMPADD(WEEK, 1, DATE '2024-02-25') AS VARCHAR) => "2024-03-03"
        TIMESTAMPDIFF(MINUTE, TIMESTAMP '2024-01-01 10:00:00', TIMESTAMP '2024-01-01 11:30:59') => 90
        TIMESTAMPDIFF(YEAR, DATE '2000-06-02', DATE '2024-06-01') => 23
        CAST(FLOOR(TIMESTAMP '2024-05-17 10:47:12' TO HOUR) AS VARCHAR) => "2024-05-17 10:00:00"
        CAST(FLOOR(DATE '2024-05-17' TO WEEK) AS VARCHAR) => "2024-05-12"
        CAST(CEIL(DATE '2024-05-17' TO QUARTER) AS VARCHAR) => "2024-07-01"
        CAST(LAST_DAY(DATE '2023-02-10') AS VARCHAR) => "2023-02-28"
        EXTRACT(DOY FROM DATE '2024-02-01') => 32
        EXTRACT(MILLISECOND FROM TIME '10:00:02.5') => 2500
        DAYOFWEEK(DATE '2024-05-19') => 1
        WEEK(DATE '2021-01-03') => 53
        YEAR(person.born) => 1990
        EXTRACT(EPOCH FROM '1970-01-01T01:00:00+00:00') => 3600
        CAST(CAST(1700000000123 AS TIMESTAMP) AS BIGINT) => 1700000000123
        DATE '2024-05-17' > '2024-05-16' => true
        DATE '2024-05-17' < TIMESTAMP '2024-05-17 00:00:01' => true
        CURRENT_DATE = CAST(CURRENT_TIMESTAMP AS DATE) => true
        CAST('17/05/2024' AS DATE) => !not a date or time in ISO 8601"#,
    );
}

#[test]
fn nested_values() {
    check(
        r#"
        tags[2] => "b"
        tags[3] => null
        tags[CARDINALITY(tags)] => "b"
        person['name'] => "Ann"
        flowfile.person.pets[1].name => "Rex"
        ARRAY[1, n] => [1,7]
        RPATH(person, '/age') + 1 => 31
        RPATH(person, '//name') => ["Ann","Rex"]
        RPATH(person, '.[''name'']') => "Ann"
        RPATH(homes, '/state') => ["NY","NJ"]
        RPATH(homes, '/state[/label = ''home'']') <> RPATH(homes, '/state[/label = ''work'']') => true
        RPATH(homes, '/state[. = ''NY'']') = 'NY' => true
        RPATH(nothing, '/a') => null
        RPATH_STRING(person, '/age') => "30"
        RPATH_STRING(person, '/absent') => null
        RPATH_STRING(homes, '/state') => !selects more than one value
        RPATH_INT(person, '/age') / 4 => 7
        RPATH_LONG(person, '/age') => 30
        RPATH_FLOAT(person, '/age') => 30.0
        RPATH_DOUBLE(person, '/age') / 4 => 7.5
        RPATH_DATE(person, 'toDate(/born, "yyyy-MM-dd", "UTC")') => 634003200000
        RPATH(n, '/a') => !RPATH needs a record"#,
    );
}

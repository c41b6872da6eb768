use crate::{assert_has, for_each_input, reason};

#[test]
fn the_time_limit_ends_every_kind_of_loop() {
    for body in [
        "spin()",
        "while true do pcall(spin) end",
        "while true do xpcall(spin, spin) end",
        "while true do load(spin) end",
        "while true do coroutine.resume(coroutine.create(spin)) end",
        "local function tree(n) if n > 0 then coroutine.wrap(tree)(n - 1) coroutine.wrap(tree)(n - 1) end end tree(50)",
        "coroutine.wrap(function() local _ <close> = setmetatable({}, { __close = spin }) spin() end)()",
        "(','):rep(5000):match('(.-),(.-),(.-),(.-);')",
        "('a'):rep(60):gsub(('a*'):rep(30) .. 'b', '')",
        "for _ in ('('):rep(1000000):gmatch('%b()') do end",
        "while true do string.rep('', math.maxinteger) end",
    ] {
        let rig = for_each_input(&format!("local function spin() while true do end end; {body}"));
        assert_has(&reason(rig.set("Time Limit", "30 ms"), body), "longer than its Time Limit");
    }
}

#[test]
fn the_memory_limit_covers_what_is_made_for_the_script() {
    for body in [
        "local list = {} while true do list[#list + 1] = {} end",
        "local text = ('x'):rep(1 << 30)",
        "('x'):rep(100000):gsub('.', ('y'):rep(100000))",
        "while true do session:create() end",
        "local text = ('x'):rep(100000) for index = 1, 1000 do file:setAttribute(index, text) end",
        "session:write(file, function(out) for _ = 1, 30 do out:write(('x'):rep(100000)) end end)
         session:read(file, function(input) input:read() end)",
    ] {
        assert_has(&reason(for_each_input(body).set("Memory Limit", "1 MB"), body), "Memory Limit");
    }
}

#[test]
fn a_script_starts_afresh_after_a_limit() {
    let body = "kept = kept or {}
        while file:getSize() == 0 do kept[#kept + 1] = {} end
        session:transfer(session:putAttribute(file, 'kept', #kept), REL_SUCCESS)";
    let out = for_each_input(body).set("Memory Limit", "1 MB").input("").input("a").run();
    assert_eq!((out.on("failure").len(), out.one("success").attribute("kept")), (1, "0"));
}

#[test]
fn what_could_end_the_agent_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let binary = directory.path().join("binary.lua");
    std::fs::write(&binary, mlua::Lua::new().load("return 1").into_function().unwrap().dump(false)).unwrap();
    for (body, cause) in [
        ("os.execute('true')", "os.execute is not available"),
        ("os.exit()", "os.exit is not available"),
        ("io.popen('true')", "io.popen is not available"),
        ("package.loadlib('absent', '*')", "package.loadlib is not available"),
        ("require('debug')", "module 'debug' not found"),
        ("setmetatable({}, { __gc = print })", "__gc is not available"),
        ("table.move({}, 1, math.maxinteger, 1)", "a list may have at most"),
        ("assert(load(io.open(path):read('a'), 'x', 'b'))", "binary chunk"),
        ("dofile(path)", "binary chunk"),
        ("require('binary')", "binary chunk"),
        ("local function deep() return 1 + deep() end deep()", "Memory Limit"),
        ("local function deep() return ('a'):gsub('a', deep) end deep()", "callbacks nest"),
        ("local function deep() session:read(file, deep) end deep()", "callbacks nest"),
        ("local function deep() error(select(2, pcall(deep)), 0) end deep()", "overflow"),
    ] {
        let rig = for_each_input(&format!("local path = context:getProperty('path') {body}"));
        let rig = rig.dynamic("path", binary.display()).set("Module Directory", binary.display());
        assert_has(&reason(rig, body), cause);
    }
}

#[test]
fn a_runaway_script_holds_up_neither_the_flow_nor_its_stop() {
    let lookup = "type: LookupRecord, record_reader: json, record_writer: scripted, lookup_service: table";
    for processor in
        ["type: ExecuteScript, time_limit: 1 hour, script_body: 'SPIN'", &format!("{lookup}, dynamic: {{ key: /a }}")]
    {
        let directory = tempfile::tempdir().unwrap();
        let started = directory.path().join("started");
        let flow = format!(
            "
agent: {{ stop_timeout: 10 ms }}
services:
  table: {{ type: SimpleKeyValueLookupService }}
  scripted:
    type: ScriptedRecordSetWriter
    time_limit: 1 hour
    script_body: 'writer = {{ createWriter = function() SPIN end }}'
processors:
  feed: {{ type: Feed }}
  beside: {{ type: Collect, from: feed, route: beside, drop: [success] }}
  script: {{ {processor}, from: feed, drop: [success] }}"
        );
        // It ends when the directory is removed.
        let spin = format!(r#"io.open({started:?}, "w") while os.rename({started:?}, {started:?}) do end"#);
        let types =
            [weir_processors_lua::COMPONENTS, weir_processors_lookup::COMPONENTS, weir_processors_json::COMPONENTS];
        let running = weir_testkit::Running::flow(&flow.replace("SPIN", &spin), &types.concat());
        running.feed("{}");
        running.wait_until("the script runs", |_| started.exists());
        running.feed("{}");
        running.wait_for("beside", 2);
        let out = running.stop();
        assert_eq!((out.ledger.queued, out.dead_letters().len()), (2, 0));
    }
}

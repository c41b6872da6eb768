use weir_api::Dialect;
use weir_processors_lua::{ExecuteScript, InvokeScriptedProcessor};
use weir_testkit::Rig;

use crate::{assert_has, for_each_input, reason};

#[test]
fn runs_a_script_in_the_style_of_minifi() {
    let script = "
        local reader, writer = {}, {}
        function reader.process(self, stream)
          self.head, self.rest = stream:read(2), stream:read(0)
          return #self.head + #self.rest
        end
        function writer.process(self, stream) return stream:write(reader.rest .. reader.head) end
        function onTrigger(context, session)
          local file = session:get()
          if file == nil then return end
          log:info('got ' .. file:getAttribute('filename'))
          session:read(file, reader)
          session:write(file, writer)
          local answers = {
            file:addAttribute('a', 'no'), file:updateAttribute('b', 'no'), file:addAttribute('c', 3),
            file:updateAttribute('a', 'new'), file:removeAttribute('gone'), file:getAttribute('absent'),
          }
          for index, answer in ipairs(answers) do answers[index] = tostring(answer) end
          file:setAttribute('answers', table.concat(answers, ','))
          session:transfer(file, REL_SUCCESS)
        end";
    for dialect in [Dialect::Cpp, Dialect::Native] {
        let rig = Rig::new(ExecuteScript::DESCRIPTOR).set_all(&[("Script Engine", "lua"), ("Script Body", script)]);
        let out = rig.dialect(dialect).input_with("abcdef", &[("a", "old"), ("gone", "x")]).run();
        let item = out.one("success");
        assert_eq!((&*item.text(), item.attribute("answers")), ("cdefab", "false,false,true,true,true,"));
        assert_eq!(["a", "b", "c", "gone"].map(|name| item.get(name)), [Some("new"), None, Some("3"), None]);
    }
}

#[test]
fn makes_children_and_removes_the_input() {
    let rig = for_each_input(
        "session:read(file, function(input)
           for line in input.readLine, input do
             local child = session:write(session:create(file), function(out) out:write(line) end)
             session:transfer(session:putAttribute(child, 'b', context:getProperty('greeting', child)), REL_SUCCESS)
           end
         end)
         session:remove(file)",
    );
    let out = rig.dynamic("greeting", "hello ${a}").input_with("one\r\n\ntwo", &[("a", "you")]).input("").run();
    assert_eq!(out.texts("success"), ["one", "", "two"]);
    assert_eq!(out.on("success")[2].attribute("b"), "hello you");
}

#[test]
fn streams_content_that_is_larger_than_its_memory() {
    let rig = for_each_input(
        "session:read(file, function(input)
           session:write(file, function(out)
             repeat local piece = input:read(4096) until out:write(piece:upper()) == 0
           end)
         end)
         session:transfer(file, REL_SUCCESS)",
    );
    let out = rig.set("Memory Limit", "1 MB").input("ab".repeat(1 << 20)).run();
    assert!(out.one("success").text() == "AB".repeat(1 << 20));
}

#[test]
fn state_survives_a_restart_and_a_failed_trigger_is_undone() {
    let rig = for_each_input(
        "local manager = context:getStateManager()
         local count = (manager:get() or { count = 0 }).count + 1
         manager:set({ count = count })
         session:transfer(session:clone(file), REL_SUCCESS)
         file:setAttribute('count', count)
         assert(file:getSize() > 0)
         session:transfer(file, REL_SUCCESS)",
    );
    let mut running = rig.input("a").input("").start();
    running.settle();
    running.restart();
    running.feed("b");
    let out = running.settle();
    let counts: Vec<_> = out.on("success").iter().map(|item| item.get("count")).collect();
    assert_eq!((counts, out.one("failure").get("count")), (vec![Some("1"), None, Some("2"), None], None));
}

#[test]
fn a_fault_names_its_cause_and_line() {
    for (body, cause) in [
        ("error('boom')", "script:2: boom"),
        ("", "must transfer or remove"),
        ("session:create() session:remove(file)", "must transfer or remove"),
        ("session:transfer(file, 'other')", "script:2: there is no relationship `other`"),
        ("session:transfer(nil, REL_SUCCESS)", "a flow file is expected, not nil"),
        ("session:write(file, function() return -1 end)", "negative count"),
        ("session:read(file, function() error('inside') end)", "script:2: inside"),
    ] {
        assert_has(&reason(for_each_input(body), "kept"), cause);
    }
    let out = for_each_input("first = first or file session:transfer(first, REL_SUCCESS)").input("a").input("b").run();
    assert_eq!((out.texts("success"), out.texts("failure")), (vec!["a".to_owned()], vec!["b".to_owned()]));
}

#[test]
fn an_imported_flow_that_drops_failure_loses_nothing() {
    let rig =
        for_each_input("tries = (tries or 0) + 1 assert(tries > 2, 'not yet') session:transfer(file, REL_SUCCESS)");
    let rig = rig.dialect(Dialect::Cpp).set_all(&[("Script Engine", "lua"), ("penalty", "1 ms")]).dropped("failure");
    let running = rig.input("kept").start();
    assert_eq!(running.wait_for("success", 1).texts("success"), ["kept"]);
    running.wait_for_fault("not yet");
}

#[test]
fn an_input_that_is_never_taken_is_reported() {
    let running = Rig::new(ExecuteScript::DESCRIPTOR).set("Script Body", "function onTrigger() end").input("a").start();
    running.wait_for_fault("did not call `session:get()`");
    assert!(running.outputs().routes().is_empty());
}

#[test]
fn without_an_input_a_file_with_modules_runs_on_its_schedule() {
    let directory = tempfile::tempdir().unwrap();
    let (script, module) = (directory.path().join("main.lua"), directory.path().join("counter.lua"));
    std::fs::write(&module, "local count = 0 return function() count = count + 1 return count end").unwrap();
    let source = "\u{feff}#!/usr/bin/lua\r\nlocal count = require('counter')()\r
        session:transfer(session:write(session:create(), function(out) out:write(count) end), REL_SUCCESS)";
    std::fs::write(&script, source).unwrap();
    for modules in [directory.path(), &module] {
        let rig = Rig::new(ExecuteScript::DESCRIPTOR).set("Script File", script.display()).set("schedule", "5 ms");
        let running = rig.set("Module Directory", modules.display()).start();
        assert_eq!(running.wait_for("success", 2).texts("success")[..2], ["1", "2"]);
    }
}

#[test]
fn check_says_what_to_do_about_other_languages() {
    let rig = || for_each_input("");
    for (rig, problem) in [
        (rig().dialect(Dialect::Java), "Groovy scripts cannot run here. Rewrite the script in Lua"),
        (rig().dialect(Dialect::Cpp), "python scripts cannot run here"),
        (rig().set("Script Engine", "ECMAScript"), "ECMAScript scripts cannot run here"),
        (for_each_input("def x = 1"), "it is not valid Lua: script:2:"),
        (rig().set("Script File", "a.lua"), "give either this or `Script File`"),
        (rig().set("Module Directory", "/absent"), "/absent: No such file"),
    ] {
        assert_has(&rig.problems(), problem);
    }
}

#[test]
fn a_scripted_processor_names_its_relationships_and_checks_its_settings() {
    let script = "
        processor = {}
        function processor:getRelationships() return { 'small', 'large' } end
        function processor:validate(context)
          return { not tonumber(context:getProperty('limit')) and '`limit` must be a number' or nil }
        end
        function processor:onScheduled(context) self.limit = tonumber(context:getProperty('limit')) end
        function processor:onTrigger(context, session)
          local file = session:get()
          session:transfer(file, file:getSize() > self.limit and 'large' or REL_SMALL)
        end";
    let rig = Rig::new(InvokeScriptedProcessor::DESCRIPTOR).set("Script Body", script);
    assert_has(&rig.problems(), "`limit` must be a number");
    let out = rig.dynamic("limit", 2).input("ab").input("abc").run();
    assert_eq!((&*out.one("small").text(), &*out.one("large").text()), ("ab", "abc"));
}

#[test]
fn checking_a_script_changes_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("made");
    let script = format!("io.open({:?}, 'w'):close()", path.display().to_string());
    assert_eq!(Rig::new(ExecuteScript::DESCRIPTOR).set("Script Body", &script).problems(), "");
    assert_has(
        &Rig::new(InvokeScriptedProcessor::DESCRIPTOR).set("Script Body", &script).problems(),
        "until the flow runs",
    );
    assert!(!path.exists());
}

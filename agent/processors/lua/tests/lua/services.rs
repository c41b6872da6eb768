use weir_processors_lookup::LookupRecord;
use weir_processors_lua::{
    ScriptedLookupService, ScriptedReader, ScriptedRecordSetWriter, ScriptedTransformRecord,
    SimpleScriptedLookupService,
};
use weir_testkit::Rig;

use crate::{assert_has, reason, with_json};

fn reading(script: &str) -> Rig {
    let rig = with_json(ScriptedTransformRecord::DESCRIPTOR, "record");
    rig.service("Record Reader", ScriptedReader::DESCRIPTOR, &[("Script Body", script)])
}

#[test]
fn a_script_reads_records() {
    let script = "
        reader = {}
        function reader:createRecordReader(attributes, input)
          return { nextRecord = function()
            local line = input:readLine()
            if not line then return nil end
            local name, value = assert(line:match('(%w+)=(.+)'))
            return Record.new('name', name, 'value', Record.number(value), 'at', attributes.site)
          end }
        end";
    let out = reading(script).input_with("a=1.50\nb=2\n", &[("site", "mill")]).run();
    assert_eq!(out.texts("success"), [r#"[{"name":"a","value":1.50,"at":"mill"},{"name":"b","value":2,"at":"mill"}]"#]);
    assert_has(&reason(reading(script), "a=1\n?\n"), "record 2: script:7: assertion failed");
    let endless =
        "reader = { createRecordReader = function() return { nextRecord = function() return { a = 1 } end } end }";
    assert_has(&reason(reading(endless), "a"), "records without end");
    assert_has(&reading("reader = {}").problems(), "lacks the function `createRecordReader`");
}

#[test]
fn a_script_writes_records() {
    let script = "
        writer = {}
        function writer:createWriter(names, out, attributes)
          return {
            beginRecordSet = function() out:write(attributes.site .. ': ' .. table.concat(names, '|')) end,
            write = function(_, record) out:write(' ' .. record:getAsString('z')) end,
            finishRecordSet = function() out:write('.') end,
            getMimeType = function() return 'text/x-readings' end,
          }
        end";
    let rig = with_json(ScriptedTransformRecord::DESCRIPTOR, "record");
    let rig = rig.service("Record Writer", ScriptedRecordSetWriter::DESCRIPTOR, &[("Script Body", script)]);
    let out = rig.input_with(r#"{"z":1.50}{"z":2,"a":3}"#, &[("site", "mill")]).run();
    assert_eq!(out.texts("success"), ["mill: z|a 1.50 2."]);
    assert_eq!(out.one("success").attribute("mime.type"), "text/x-readings");
}

#[test]
fn a_script_answers_look_ups() {
    let script = "
        lookupService = {}
        function lookupService:getRequiredKeys() return { 'x', 'y' } end
        function lookupService:onEnabled() self.unit = 'm' end
        function lookupService:lookup(at, attributes)
          if at.x > 0 then return Record.new('sum', at.x + at.y, 'unit', attributes.prefix .. self.unit) end
        end";
    let rig = |service| {
        let rig = Rig::new(LookupRecord::DESCRIPTOR).knowing(weir_processors_json::COMPONENTS);
        rig.set_all(&[("Record Reader", "json"), ("Record Writer", "json"), ("Result RecordPath", "/r")])
            .service("Lookup Service", service, &[("Script Body", script)])
            .dynamic("x", "/a")
            .input_with(r#"{"a":1}{"a":0}"#, &[("prefix", "k")])
    };
    assert_has(&rig(ScriptedLookupService::DESCRIPTOR).problems(), "needs the coordinate `y`");
    for (service, result) in [
        (ScriptedLookupService::DESCRIPTOR, r#"{"sum":2,"unit":"km"}"#),
        (SimpleScriptedLookupService::DESCRIPTOR, r#""{\"sum\":2,\"unit\":\"km\"}""#),
    ] {
        let out = rig(service).dynamic("y", "/a").run();
        assert_eq!(out.texts("success"), [format!(r#"[{{"a":1,"r":{result}}},{{"a":0}}]"#)]);
    }
}

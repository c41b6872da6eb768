mod limits;
mod records;
mod services;
mod sessions;

use weir_api::Descriptor;
use weir_processors_lua::ExecuteScript;
use weir_testkit::Rig;

/// Runs `body` for each input, which it has as `file`.
fn for_each_input(body: &str) -> Rig {
    let script = format!("function onTrigger(context, session) local file = session:get();\n{body}\nend");
    Rig::new(ExecuteScript::DESCRIPTOR).set("Script Body", script)
}

fn with_json(descriptor: &'static Descriptor, script: &str) -> Rig {
    let rig = Rig::new(descriptor).knowing(weir_processors_json::COMPONENTS);
    rig.set_all(&[("Record Reader", "json"), ("Record Writer", "json"), ("Script Body", script)])
}

/// Why the rig's only input fails, which must be unchanged.
#[track_caller]
fn reason(rig: Rig, input: &str) -> String {
    let out = rig.unwired("failure").input(input).run();
    let ([letter], []) = (out.dead_letters(), &out.routes()[..]) else { panic!("it did not fail: {:?}", out.routes()) };
    assert_eq!(letter.text(), input);
    format!("{:?}", letter.attributes)
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

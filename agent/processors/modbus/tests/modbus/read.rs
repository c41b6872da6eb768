use serde_json::Value;
use weir_processors_modbus::ReadModbus;
use weir_rig::{Cable, Meters, free_port};
use weir_testkit::{Output, Rig, Running};

const MAP: &str = "name,table,address,type,order,scale,unit
volts,holding,0,uint16,,0.1,V
angle,holding,1,int16,,,
energy,holding,2,uint32,,0.001,kWh
hertz,holding,4,float32,,,Hz
swapped,holding,6,float32,CDAB,,
huge,holding,8,uint64,,,
quarter,holding,0xC,float64,,,
serial,holding,16,string6,,,
broken,holding,19,float32,,,
flag,input,0,bit2,,,
turned,input,1,uint16,BADC,,
relay,coil,2,,,,
door,discrete,0,,,,";
const VOLTS: &str = "name,address,scale\nvolts,40001,0.1";

fn over_tcp(port: u16) -> Rig {
    crate::rig(ReadModbus::DESCRIPTOR).set("Hostname", "127.0.0.1").set("Port", port).set("Timeout", "20 sec")
}

fn over_line(cable: &Cable) -> Rig {
    crate::rig(ReadModbus::DESCRIPTOR).set("Serial Device", cable.near().display()).set("Timeout", "20 sec")
}

/// Each reading as its name and its value, or its quality if that is not good.
fn readings(item: &Output) -> String {
    let records: Vec<Value> = serde_json::from_slice(&item.content).unwrap();
    let show = |record: &Value| {
        assert!(record["time"].as_i64().unwrap() > 1_600_000_000_000);
        assert_eq!(record["value"].is_null(), record["quality"] != "good");
        let shown = if record["quality"] == "good" { &record["value"] } else { &record["quality"] };
        format!("{}={shown}{}", record["name"], record["unit"].as_str().unwrap_or_default()).replace('"', "")
    };
    records.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn first(rig: Rig) -> String {
    readings(&rig.set("Poll Interval", "1 hour").start().wait_for("success", 1).on("success")[0])
}

fn wait_for_latest(agent: &Running, device: &str, expected: &str) {
    agent.wait_until(expected, |agent| {
        let out = agent.outputs();
        out.on("success")
            .iter()
            .rfind(|item| item.attribute("modbus.device") == device)
            .is_some_and(|item| readings(item) == expected)
    });
}

#[test]
fn reads_every_type_with_merged_requests_in_every_framing() {
    let (cable, plain, converted) = (Cable::new(), free_port(), free_port());
    for (meters, rig) in [
        (Meters::start("tcp", plain), over_tcp(plain)),
        (Meters::start("rtu-over-tcp", converted), over_tcp(converted).set("RTU Over TCP", true)),
        (Meters::start("rtu", cable.far().display()), over_line(&cable)),
    ] {
        assert_eq!(
            first(rig.set("Registers", MAP).set("Devices", "main=4")),
            "relay=true door=false volts=230.4V angle=-5 energy=70.0kWh hertz=49.98Hz swapped=1.5 \
             huge=18446744073709551615 quarter=0.25 serial=AB-12 broken=not-a-number flag=true turned=513"
        );
        assert_eq!(meters.requests(), ["4 1 2 1", "4 2 0 1", "4 3 0 21", "4 4 0 2"]);
    }
}

#[test]
fn one_dead_meter_of_five_does_not_hold_up_the_others() {
    let cable = Cable::new();
    let meters = Meters::start("rtu", cable.far().display());
    meters.set_dead(2, true);
    let settings = [("Registers", VOLTS), ("Devices", "1,2,3,4,5"), ("Timeout", "700 ms"), ("Poll Interval", "50 ms")];
    let agent = over_line(&cable).set_all(&settings).start();
    agent.wait_for_fault("device `2`, register `volts`: no answer");
    let asked = |unit: &str| meters.requests().iter().filter(|request| request.starts_with(unit)).count();
    agent.wait_until("the others are polled ten times", |_| {
        ["1", "3", "4", "5"].into_iter().all(|unit| asked(unit) >= 10)
    });
    assert!(asked("2") * 3 <= asked("5"), "the dead meter rests: {:?}", meters.requests());
    wait_for_latest(&agent, "2", "volts=no-answer");
    wait_for_latest(&agent, "5", "volts=230.5");
    meters.set_dead(2, false);
    wait_for_latest(&agent, "2", "volts=230.2");
}

#[test]
fn two_processors_share_a_line() {
    let cable = Cable::new();
    let _meters = Meters::start("rtu", cable.far().display());
    let start =
        |unit| over_line(&cable).set_all(&[("Registers", VOLTS), ("Devices", unit), ("Poll Interval", "5 ms")]).start();
    let agents = [(start("1"), "volts=230.1"), (start("3"), "volts=230.3")];
    for (agent, expected) in &agents {
        assert!(agent.wait_for("success", 10).on("success").iter().all(|item| readings(item) == *expected));
    }
}

#[test]
fn an_outage_shows_in_the_quality_and_ends_unaided() {
    let port = free_port();
    let agent = over_tcp(port).set("Registers", VOLTS).set("Poll Interval", "100 ms").start();
    for _ in 0..2 {
        wait_for_latest(&agent, "1", "volts=offline");
        let _meters = Meters::start("tcp", port);
        wait_for_latest(&agent, "1", "volts=230.1");
    }
}

#[test]
fn a_map_may_be_saved_as_people_do_and_a_wrong_register_fails_alone() {
    let (port, file) = (free_port(), tempfile::NamedTempFile::new().unwrap());
    let _meters = Meters::start("tcp", port);
    let saved = "\u{FEFF}Meter EM-3;;;;;\r\n\r\nTag Name;Register;Data Type;Scale Factor;Slave ID;Description\r\n\
        volts; 40001 ;UINT16;0,1;3;\"L1; to N\"\r\n;;;;;\r\nangle;400002;Int 16;;3;\r\nabsent;40100;;;3;\r\n";
    std::fs::write(&file, saved).unwrap();
    let rig = over_tcp(port).set("Register File", file.path().display()).set("Maximum Gap", 100);
    assert_eq!(first(rig), "volts=230.3 angle=-5 absent=refused");
}

#[test]
fn a_doubtful_map_is_refused_with_the_cause() {
    for (map, problem) in [
        ("name,table,address\na,holding,40001", "can be read in two ways"),
        ("name,address\na,12", "give its table"),
        ("name;address;scale\na;40001;1,000", "write 1000 or 1.000"),
        ("name,address,scael\na,40001,2", "the column `scael`"),
        ("name,address,type\na,40001,long", "register 1 (`a`): `long` is not a type"),
        ("name,address\na,40001\na,40002", "the same name"),
        ("name,table,address,type\na,input,65535,float32", "past the last address"),
        ("name,address,device\na,40001,pump", "`pump` is not listed"),
    ] {
        let problems = over_tcp(502).set("Registers", map).problems();
        assert!(problems.contains(problem), "{map}: {problems}");
    }
}

//! Seeded content for the cases, and the tables that they look things up in.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::inputs::{Input, Row, address, pick};

const DEVICES: usize = 5_000;
const PRODUCTS: &[&str] = &["pump", "valve", "filter", "Dichtung groß", "насос", "温度計", "hose 3/4\""];

/// `count` items of `each` records.
pub fn generate(generator: &str, seed: u64, count: usize, each: usize) -> Vec<Vec<u8>> {
    let total = count * each;
    let made = |record: fn(&mut Rng, usize) -> String| {
        let mut rng = Rng::with_seed(seed);
        (0..total).map(|id| record(&mut rng, id)).collect::<Vec<_>>()
    };
    let lines = |text: String| text.lines().map(str::to_owned).collect();
    let records = match generator {
        "readings" => made(|rng, id| Row::new(rng, id, DEVICES).json()),
        "orders" => made(order),
        "access" => lines(Input::access_log(seed, total).text),
        // NiFi's grammar refuses any character beyond Latin-1.
        "syslog5424" => lines(Input::syslog(seed, total).text.replace(|it| it > 'ÿ', "?")),
        "syslog3164" => made(syslog3164),
        "cef" => made(cef),
        "windows" => made(windows_event),
        "excel" => made(sheet_row),
        _ => panic!("there is no generator `{generator}`"),
    };
    let item = |records: &[String]| match generator {
        "excel" => workbook(records),
        "windows" if each > 1 => format!("<Events>{}</Events>", records.join("\n")).into_bytes(),
        _ => (records.join("\n") + "\n").into_bytes(),
    };
    records.chunks(each).map(item).collect()
}

fn time(id: usize) -> Timestamp {
    Timestamp::constant(1_773_303_300 + id as i64, 0)
}

fn order(rng: &mut Rng, id: usize) -> String {
    let line = |rng: &mut Rng| json!({ "product": pick(rng, PRODUCTS), "quantity": rng.u8(1..40), "price": f64::from(rng.u16(100..)) / 100.0 });
    let lines: Vec<_> = (0..rng.u8(1..4)).map(|_| line(rng)).collect();
    let customer =
        json!({ "name": format!("customer {}", rng.u16(..)), "country": pick(rng, &["DE", "JP", "BR", "KE"]) });
    json!({ "id": id, "customer": customer, "lines": lines, "urgent": rng.u8(..9) == 0 }).to_string()
}

fn syslog3164(rng: &mut Rng, id: usize) -> String {
    let (time, peer) = (time(id).strftime("%b %e %H:%M:%S"), address(rng, 2_000));
    let (priority, host, process) = (rng.u8(..192), rng.u8(..40), rng.u16(300..));
    format!("<{priority}>{time} gw-{host:02} sshd[{process}]: order of {} from {peer}", pick(rng, PRODUCTS))
}

fn cef(rng: &mut Rng, id: usize) -> String {
    let (source, target, port) = (address(rng, 2_000), address(rng, 50), rng.u16(1024..));
    let (severity, action) = (rng.u8(..11), pick(rng, &["blocked", "allowed", "logged only"]));
    format!(
        "CEF:0|Example|Firewall|7.2|{}|Connection {action}|{severity}|src={source} dst={target} spt={port} dpt=443 \
         proto=TCP act={action} cn1={id} cn1Label=sequence msg=rule for {}",
        rng.u16(100..140),
        pick(rng, PRODUCTS)
    )
}

fn windows_event(rng: &mut Rng, id: usize) -> String {
    format!(
        "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>\
         <Provider Name='Microsoft-Windows-Security-Auditing' Guid='{{54849625-5478-4994-a5ba-3e3b0328c30d}}'/>\
         <EventID>{}</EventID><Version>0</Version><Level>0</Level><Task>12544</Task><Opcode>0</Opcode>\
         <Keywords>0x8020000000000000</Keywords><TimeCreated SystemTime='{:.9}'/><EventRecordID>{id}</EventRecordID>\
         <Correlation/><Execution ProcessID='{}' ThreadID='{}'/><Channel>Security</Channel>\
         <Computer>hmi-{}</Computer><Security/></System><EventData><Data Name='TargetUserName'>{}</Data>\
         <Data Name='IpAddress'>{}</Data></EventData></Event>",
        pick(rng, &[4624, 4625, 4634, 4672]),
        time(id),
        rng.u16(..),
        rng.u16(..),
        rng.u8(..40),
        pick(rng, &["operator", "müller", "backup"]),
        address(rng, 2_000)
    )
}

fn text_cell(text: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)
}

fn sheet_row(rng: &mut Rng, id: usize) -> String {
    let Row { area, device, time, temperature, rssi, .. } = Row::new(rng, id, DEVICES);
    let texts = [area, &device, &time].map(text_cell).concat();
    format!("<row>{texts}<c><v>{id}</v></c><c><v>{temperature}</v></c><c><v>{rssi}</v></c></row>")
}

fn workbook(rows: &[String]) -> Vec<u8> {
    const FORMATS: &str = "http://schemas.openxmlformats.org";
    let link = |kind: &str, target: &str| {
        format!(
            r#"<Relationships xmlns="{FORMATS}/package/2006/relationships"><Relationship Id="r1" Type="{FORMATS}/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let main =
        format!(r#"xmlns="{FORMATS}/spreadsheetml/2006/main" xmlns:r="{FORMATS}/officeDocument/2006/relationships""#);
    let header = ["area", "device", "time", "id", "temperature", "rssi"].map(text_cell).concat();
    let parts = [
        ("[Content_Types].xml", format!(r#"<Types xmlns="{FORMATS}/package/2006/content-types"/>"#)),
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/workbook.xml",
            format!(r#"<workbook {main}><sheets><sheet name="a" sheetId="1" r:id="r1"/></sheets></workbook>"#),
        ),
        (
            "xl/worksheets/sheet1.xml",
            format!("<worksheet {main}><sheetData><row>{header}</row>{}</sheetData></worksheet>", rows.concat()),
        ),
    ];
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        zip.start_file(name, SimpleFileOptions::default()).expect("the part begins");
        zip.write_all(text.as_bytes()).expect("the part is written");
    }
    zip.finish().expect("the workbook ends").into_inner()
}

/// The owner of every device, in three formats, and a place for every network.
pub fn write_lookup_tables(dir: &Path) {
    let rows = |row: fn(&str, usize) -> String| -> String {
        (0..DEVICES).map(|number| row(&Row::device(number), number % 97)).collect()
    };
    let write = |name, content: &[u8]| fs::write(dir.join(name), content).expect("the table is written");
    let csv = rows(|device, team| format!("{device},team {team},{}\n", team % 7));
    write("owners.csv", format!("device,owner,floor\n{csv}").as_bytes());
    write("owners.properties", rows(|device, team| format!("{device}=team {team}\n")).as_bytes());
    let xml = rows(|device, team| format!("<{device}>team {team}</{device}>\n"));
    write("owners.xml", format!("<configuration>\n{xml}</configuration>").as_bytes());

    let networks: Vec<_> = (11..224).flat_map(|a| (0..16).map(move |b| format!("{a}.{}.0.0/12", b * 16))).collect();
    let place = |number: usize| {
        json!({
            "city": { "names": { "en": format!("City {number}") } },
            "country": { "iso_code": "DE", "names": { "en": "Germany" } },
            "location": { "latitude": 47.0 + number as f64 / 512.0, "longitude": 7.25 },
            "isp": "Wire", "autonomous_system_number": number,
        })
    };
    let entries: Vec<_> = networks.iter().enumerate().map(|(number, net)| (net.as_str(), place(number))).collect();
    write("places.mmdb", &weir_rig::mmdb("Example-City", &entries));
}

//! What is put is what HBase's own client reads.

use std::time::{SystemTime, UNIX_EPOCH};

use weir_api::Dialect;
use weir_processors_hbase::HBase1ClientService;

use crate::cluster::cluster;
use crate::{SERVICE, putting, served};

#[test]
fn a_batch_spans_tables_regions_and_columns() {
    let mut hbase = cluster();
    hbase.run(&["create", "spread", "b", "c"]);
    hbase.run(&["create", "site:spread"]);
    let mut rig = hbase.rig("${table}").set("Column Family", "${family}").set("Column Qualifier", "${qualifier}");
    let cells = [
        ["spread", "c", "f", "q", "1"],
        ["site:spread", "a", "g", "größe", "2"],
        ["default:spread", "a", "f", "", "3"],
        ["spread", "b", "f", "q", "overwritten"],
        ["spread", "b", "g", "q", ""],
        ["spread", "b", "f", "q", "4"],
        ["spread", "ä,,", "f", "q", "5"],
    ];
    for [table, row, family, qualifier, value] in cells {
        rig = rig.input_with(value, &[("table", table), ("row", row), ("family", family), ("qualifier", qualifier)]);
    }
    assert_eq!(rig.run().texts("success"), cells.map(|cell| cell[4]));
    assert_eq!(hbase.lines("spread"), ["a f: 3", "b f:q 4", "b g:q ", "c f:q 1", r"\xC3\xA4,, f:q 5"]);
    assert_eq!(hbase.lines("site:spread"), ["a g:größe 2"]);
}

#[test]
fn binary_rows_and_large_values_pass_unchanged() {
    let mut hbase = cluster();
    let mut random = fastrand::Rng::with_seed(1);
    let mut rig = hbase.table("binary").set("Row Identifier Encoding Strategy", "Binary");
    // The last two are the same row to NiFi, which takes them through UTF-8.
    let rows = [r"\x00\x01a", &"r".repeat(32_700), r"\x80", r"\xFE", r"\xFF"];
    let values = [256, 1, 900_000, 900_000, 400_000].map(|size| (0..size).map(|_| random.u8(..)).collect::<Vec<_>>());
    for (row, value) in rows.iter().zip(&values) {
        rig = rig.input_with(value, &[("row", row)]);
    }
    assert_eq!(rig.run().on("success").len(), rows.len());
    let cells = hbase.cells("binary", &[]);
    assert!(cells.iter().map(|cell| (&cell.row[..], &cell.value)).eq(rows.into_iter().zip(&values)));
}

#[test]
fn a_timestamp_is_the_items_or_the_servers() {
    let mut hbase = cluster();
    let before = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let mut rig = hbase.table("times").set("timestamp", "${time}");
    for (row, time) in [("a", "1700000000123"), ("b", "0"), ("c", " "), ("d", "-1"), ("e", "soon"), ("a", "5")] {
        rig = rig.input_with(time, &[("row", row), ("time", time)]);
    }
    assert_eq!(rig.run().texts("failure"), ["-1", "soon"]);
    let times: Vec<_> = hbase.cells("times", &[]).iter().map(|cell| cell.timestamp).collect();
    assert!(matches!(times[..], [1_700_000_000_123, 0, now] if now >= before), "{times:?}");
}

#[test]
fn the_older_service_works_in_a_flow_from_nifi() {
    let mut hbase = cluster();
    hbase.run(&["create", "older"]);
    let zookeeper = hbase.zookeeper.clone();
    let (host, port) = zookeeper.split_once(':').unwrap();
    let properties =
        [("ZooKeeper Quorum", host), ("ZooKeeper Client Port", port), ("ZooKeeper ZNode Parent", "/hbase")];
    let rig = putting("older").dialect(Dialect::Java).service(SERVICE, HBase1ClientService::DESCRIPTOR, &properties);
    let rows: Vec<_> = (0..60).map(|row| format!("{row:02}")).collect();
    let rig = rows.iter().fold(rig, |rig, row| rig.input_with(row, &[("row", row)]));
    assert_eq!(rig.run().texts("success"), rows);
    assert_eq!(hbase.rows("older", &[]), rows);
}

#[test]
fn a_site_file_names_the_cluster_and_a_dead_member_is_passed_over() {
    let mut hbase = cluster();
    hbase.run(&["create", "filed"]);
    let dir = tempfile::tempdir().unwrap();
    let (dead, zookeeper) = (weir_rig::free_port(), &hbase.zookeeper);
    let site = format!(
        "\u{FEFF}<?xml version='1.0'?>\r\n<?xml-stylesheet type='text/xsl' href='configuration.xsl'?>\r\n\
         <configuration>\r\n<!-- <property><name>zookeeper.znode.parent</name><value>/old</value></property> -->\r\n\
         <property><name> hbase.zookeeper.quorum </name>\r\n\
         <value>127.0.0.1:{dead}, <!-- and -->\r\n ${{alive}}</value><description>x</description></property>\r\n\
         <property name='alive' value='{zookeeper}'/></configuration>\r\n"
    );
    std::fs::write(dir.path().join("hbase-site.xml"), site).unwrap();
    let rig = served(putting("filed"), &[("Hadoop Configuration Files", dir.path().to_str().unwrap())], &[]);
    assert_eq!(rig.input_with("1", &[("row", "a")]).run().texts("success"), ["1"]);
    assert_eq!(hbase.lines("filed"), ["a f:q 1"]);
}

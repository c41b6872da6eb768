//! RouteHL7.

use weir_api::prelude::*;

use crate::matching::matches;
use crate::message::Message;
use crate::query::Query;

/// Sends a copy of an HL7 version 2 message to the route of each query that it matches.
///
/// A query is `[DECLARE name AS REQUIRED OBX, ...] SELECT MESSAGE [WHERE condition]`, for example
/// `DECLARE result AS REQUIRED OBX SELECT MESSAGE WHERE result.3.1 = 'GLU' AND result.5 < 70`. A declared name stands
/// for each segment of its kind in turn; if it is `OPTIONAL` and there is none, its fields are null. `PID.5.1` is the
/// first component of the fifth field of any `PID` segment. `=` and `!=` compare text as the message spells it, and `<`,
/// `<=`, `>` and `>=` compare numbers; none holds for an empty field. There are also `IS NULL`, `NOT NULL`, `NOT`,
/// `AND`, `OR` and brackets. As in NiFi, `AND` does not bind tighter than `OR`: they are taken from left to right.
///
/// Unlike in NiFi, `NOT` negates, an absent `OPTIONAL` segment does not prevent a match, a repeated field matches by
/// any repetition and does not shift the numbers of later fields, and segments may also end in LF or CRLF. A message
/// may have 64 MiB and 100,000 segments, and fails if a query needs more than ten million steps for it.
#[derive(Processor)]
#[processor(name = "RouteHL7")]
#[route(original, "Every message that was read.")]
#[route(failure, "The content is not an HL7 message.")]
#[writes("RouteHL7.Route", "The name of the route, on each copy.")]
pub struct RouteHl7 {
    /// The encoding of the message.
    #[property(default = "UTF-8")]
    character_encoding: Expr<Charset>,
    /// The name is a route, and the value a query.
    #[property(dynamic)]
    queries: Dynamic<String>,
}

struct Router {
    charset: Expr<Charset>,
    rules: Vec<(String, Query, Route)>,
}

impl Build for RouteHl7 {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut rules = Vec::new();
        for (name, text) in self.queries {
            let query = Query::parse(&text).map_err(|cause| Error::property(&name, cause))?;
            let route = setup.add_route(&name);
            rules.push((name, query, route));
        }
        Ok(Task::splitter(Router { charset: self.character_encoding, rules }))
    }
}

impl Splitter for Router {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let bytes = input.read()?;
        let text = self.charset.get(input)?.decode_file(&bytes);
        let message = Message::parse(&text)?;
        for (name, query, route) in &self.rules {
            if matches(query, &message).map_err(|error| error.context(name))? {
                let mut copy = input.duplicate();
                copy.set("RouteHL7.Route", name);
                parts.push(copy, *route)?;
            }
        }
        Ok(Some(RouteHl7::ORIGINAL))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;

    const MESSAGE: &str = "MSH|^~\\&|LAB||||20240105||ORU^R01|7|P|2.3\rPID|||1~22^^^H&x||Doe^Jo^^\r\
                           OBX|1|NM|GLU^Glucose||59|mg/dL|65^99|L\rOBX|2|NM|K||4.5|||N\r";
    const QUERY: &str = "declare r as required OBX, z AS OPTIONAL ZZZ # both\n select message where ";

    #[test]
    fn conditions() {
        let holding = [
            "MSH.9.1 = 'ORU' AND MSH.1 = \"|\" AND MSH.2 = '^~\\&'",
            "PID.3.1 = 22 AND PID.3.4.2 = 'x' AND PID.5 = 'Doe^Jo'",
            "r.3.1 = 'GLU' AND r.5 < r.7.1",
            "((r.5) >= 4.5 AND (r.5 <= 4.5)) AND 5 > OBX.5",
            "z IS NULL AND z.1 IS NULL AND PID.2 IS NULL AND OBX NOT NULL AND PID.5 IS NOT NULL",
            "NOT (OBX.8 = 'H')",
            "r.8!='L'",
        ];
        let failing =
            ["r.3 = 'K' AND r.8 = 'L'", "PID.2 != 'x'", "PID.5 < 1", "1 = 1 OR 1 = 1 AND 1 = 2", "NOT PID NOT NULL"];
        let message = Message::parse(MESSAGE).unwrap();
        for condition in holding.iter().chain(&failing) {
            let query = Query::parse(&format!("{QUERY}{condition}")).unwrap();
            assert_eq!(matches(&query, &message).unwrap(), holding.contains(condition), "{condition}");
        }
    }

    fn rig() -> Rig {
        let low = format!("{QUERY}r.8 = 'L'");
        Rig::new(RouteHl7::DESCRIPTOR).dynamic("low", low).dynamic("z", "DECLARE z AS REQUIRED ZZZ SELECT MESSAGE")
    }

    #[test]
    fn routes_a_message_however_it_was_saved() {
        let saved =
            [MESSAGE.into(), format!("\u{feff}\n{}", MESSAGE.replace('\r', "\r\n")), format!("\x0b{MESSAGE}\x1c\r")];
        let out = saved.iter().fold(rig(), Rig::input).input("PID|1").run();
        assert_eq!((out.texts("low"), out.texts("original")), (saved.to_vec(), saved.to_vec()));
        assert_eq!(out.on("low")[0].attribute("RouteHL7.Route"), "low");
        assert_eq!((out.on("z").len(), out.one("failure").text().as_str()), (0, "PID|1"));
    }

    #[test]
    fn refuses_bad_queries_and_endless_work() {
        let deep = format!("{QUERY}{}", "(".repeat(999));
        let cases =
            [("SELECT PID.5", "`MESSAGE`"), ("SELECT MESSAGE WHERE x.1 = 1", "`x` is neither"), (&deep, "nested")];
        for (query, cause) in cases {
            assert!(rig().dynamic("q", query).problems().contains(cause), "{query}");
        }
        let query = "DECLARE a AS REQUIRED OBX, b AS REQUIRED OBX, c AS REQUIRED OBX, d AS REQUIRED ZZZ SELECT MESSAGE";
        let long = format!("{MESSAGE}{}", "OBX|1\r".repeat(999));
        assert!(matches(&Query::parse(query).unwrap(), &Message::parse(&long).unwrap()).is_err());
    }

    #[test]
    fn damaged_messages_and_queries_are_read_or_refused() {
        let out = weir_rig::damaged(MESSAGE.as_bytes(), 500).fold(rig(), Rig::input).run();
        assert_eq!(out.on("original").len() + out.on("failure").len(), 500);
        let (query, message) =
            (format!("{QUERY}NOT (r.3.1 = 'a\\'b' OR MSH.1 >= 2)"), Message::parse(MESSAGE).unwrap());
        for query in
            weir_rig::damaged(query.as_bytes(), 2000).filter_map(|it| Query::parse(&String::from_utf8_lossy(&it)).ok())
        {
            matches(&query, &message).unwrap();
        }
    }
}

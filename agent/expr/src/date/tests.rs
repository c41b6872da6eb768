use super::*;

#[test]
fn letters_are_written_as_in_java() {
    let moment = "2024-12-29T05:07:09.012345678Z".parse().unwrap();
    for (pattern, id, expected) in [
        ("G yy yyyy YYYY-ww W D QQQ", "UTC", "AD 24 2024 2025-01 5 364 Q4"),
        ("M MM MMM MMMM MMMMM E EEEE e", "UTC", "12 12 Dec December D Sun Sunday 1"),
        ("H k K h a B", "America/New_York", "0 24 0 12 AM at night"),
        ("ppH:mm:ss.S SSSSSS n A", "UTC", " 5:07:09.0 012345 12345678 18429012"),
        ("X XX XXX Z ZZZZ O VV", "Asia/Kolkata", "+0530 +0530 +05:30 +0530 GMT+05:30 GMT+5:30 Asia/Kolkata"),
        ("X x xxx Z O z", "GMT", "Z +00 +00:00 +0000 GMT GMT"),
        ("z, zzzz", "PST", "PST, Pacific Standard Time"),
        ("h 'o''clock'[ '']", "GMT+2", "7 o'clock '"),
    ] {
        assert_eq!(DateFormat::new(pattern).unwrap().format(moment, &zone(id).unwrap()), expected);
    }
    assert_eq!(DateFormat::simple("[u] S EEEEE").unwrap().format(moment, &TimeZone::UTC), "[7] 12 Sunday");
}

#[test]
fn texts_are_read_as_closely_as_asked() {
    use Reading::{Existing, Lenient, Strict};
    for (pattern, text, reading, expected) in [
        ("dd/MMM/yyyy:HH:mm:ss Z", "10/Oct/2026:13:55:36 -0700", Strict, Some("2026-10-10T20:55:36Z")),
        ("yyyyMMddHHmmssSSS", "20260102030405060", Lenient, Some("2026-01-02T02:04:05.060Z")),
        ("yyyy-MM-dd", "2026-1-2", Lenient, Some("2026-01-01T23:00:00Z")),
        ("yyyy-MM-dd", "2026-1-2", Strict, None),
        ("yyyy-MM-dd", "2026-01-02 ", Lenient, None),
        ("MMM d yy h:mm a z", "march 5 26 12:30 am EST", Lenient, Some("2026-03-05T05:30:00Z")),
        ("yyyy-MM-dd X", "2026-02-31 Z", Lenient, Some("2026-02-28T00:00:00Z")),
        ("yyyy-MM-dd", "2026-02-31", Existing, None),
        ("yyyy-MM-dd", "2026-02-32", Lenient, None),
        ("yyyy-MM-dd HH:mm", "2026-03-29 02:30", Lenient, Some("2026-03-29T01:30:00Z")),
        ("yyyy-MM-dd HH:mm", "2026-03-29 02:30", Existing, None),
        ("yyyy-DDD HH:mm VV", "2026-032 24:00 Asia/Tokyo", Strict, Some("2026-02-01T15:00:00Z")),
        ("YYYY-ww-e X", "2025-01-1 Z", Strict, Some("2024-12-29T00:00:00Z")),
        ("EEE yyyy-MM-dd", "Mon 2026-01-02", Lenient, None),
        ("HH:mm[:ss] z", "01:02 GMT+01:00", Strict, Some("1970-01-01T00:02:00Z")),
    ] {
        let moment = DateFormat::new(pattern).unwrap().parse(text, &zone("Europe/Paris").unwrap(), reading);
        assert_eq!(moment.ok().map(instant_to_text).as_deref(), expected, "{text}");
    }
}

#[test]
fn what_is_written_reads_back() {
    let mut random = fastrand::Rng::with_seed(5);
    let patterns = ["uuuuMMddHHmmssSSSXXXXX", "EEEE d MMMM y G h:m:s.SSS a O", "g A xxx", "Y w e k m s n ZZZZ"];
    for _ in 0..500 {
        let moment = from_millis(random.i64(200_000_000_000..4_000_000_000_000)).unwrap();
        let format = DateFormat::new(random.choice(patterns).unwrap()).unwrap();
        let zone = zone(random.choice(["UTC", "America/St_Johns", "Australia/Sydney", "-03:00"]).unwrap()).unwrap();
        let text = format.format(moment, &zone);
        assert_eq!(format.parse(&text, &TimeZone::UTC, Reading::Strict), Ok(moment), "{text}");
        assert_eq!(instant_from_text(&instant_to_text(moment)), Ok(moment));
    }
}

#[test]
fn bad_patterns_and_zones_are_refused() {
    for pattern in ["yyyy-MM-ddTHH", "'open", "a]", "MMMMMM", "p"] {
        assert!(DateFormat::new(pattern).is_err(), "{pattern}");
    }
    for id in ["", "Mars/Olympus", "+19:00", "GMT+", "../../etc/passwd"] {
        assert!(zone(id).is_err(), "{id}");
    }
}

//! The rules for topics, topic filters and other strings. A broker answers a breach by hanging up.

/// Checks a string that goes into a packet. The error completes a sentence such as "the topic ...".
pub fn check_text(text: &str) -> Result<(), &'static str> {
    let non_character = |c: char| matches!(c, '\u{FDD0}'..='\u{FDEF}') || u32::from(c) & 0xFFFE == 0xFFFE;
    if text.len() > usize::from(u16::MAX) {
        Err("is longer than 65,535 bytes")
    } else if text.chars().any(|c| c.is_control() || non_character(c)) {
        Err("holds a control character")
    } else {
        Ok(())
    }
}

/// Checks a topic to publish to.
pub fn check_topic(topic: &str) -> Result<(), &'static str> {
    if topic.is_empty() {
        Err("is empty")
    } else if rumqttc::has_wildcards(topic) {
        Err("holds a wildcard (+ or #)")
    } else {
        check_text(topic)
    }
}

/// Checks a filter to subscribe to.
pub fn check_filter(filter: &str) -> Result<(), &'static str> {
    if filter.is_empty() {
        Err("is empty")
    } else if !rumqttc::valid_filter(filter) {
        Err("misplaces a wildcard: + stands for a whole level, and # for the whole last level")
    } else {
        check_text(filter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_a_broker_would_hang_up_on() {
        for topic in ["", "a/+", "a/#", "a\nb", "a\0", "\u{FFFF}", &"x".repeat(65_536)] {
            assert!(check_topic(topic).is_err(), "{topic:?}");
        }
        for filter in ["", "a/#/b", "a+/b", "a#"] {
            assert!(check_filter(filter).is_err(), "{filter:?}");
        }
        assert_eq!(check_topic("/café//温度 1"), Ok(()));
        assert_eq!(check_filter("$share/g/+/a/#"), Ok(()));
    }
}

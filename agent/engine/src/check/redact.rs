//! Keeps secrets out of what components say about their settings.

const HIDDEN: &str = "<secret>";
/// Shorter secrets would blot out ordinary words, so they are hidden only where a message quotes them.
const SHORTEST_SOUGHT: usize = 4;

/// Hides each secret, and each quoted piece of one.
pub fn redact(message: &str, secrets: &[&str]) -> String {
    let mut sought: Vec<_> = secrets.iter().map(|it| it.trim()).filter(|it| it.len() >= SHORTEST_SOUGHT).collect();
    sought.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let message = sought.into_iter().fold(message.to_owned(), |message, secret| message.replace(secret, HIDDEN));
    let pieces = message.split('`').enumerate().map(|(index, piece)| {
        let is_quoted = index % 2 == 1 && !piece.is_empty();
        if is_quoted && secrets.iter().any(|secret| secret.contains(piece)) { HIDDEN } else { piece }
    });
    pieces.collect::<Vec<_>>().join("`")
}

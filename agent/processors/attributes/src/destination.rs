use weir_api::Choice;

/// Where a processor puts its result.
#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Destination {
    /// In an attribute.
    #[choice(name = "flowfile-attribute", alias = "attribute")]
    Attribute,
    /// In place of the content.
    #[choice(name = "flowfile-content", alias = "content")]
    Content,
}

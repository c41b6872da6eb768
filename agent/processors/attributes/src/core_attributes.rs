/// The attributes that NiFi calls core, in its order.
pub const CORE_ATTRIBUTES: [&str; 8] =
    ["path", "absolute.path", "filename", "uuid", "priority", "mime.type", "discard.reason", "alternate.identifier"];

//! IBM's code pages of one byte to a character.

const PAGE_37: &str = "\
    \x00\x01\x02\x03\u{9c}\x09\u{86}\x7f\u{97}\u{8d}\u{8e}\x0b\x0c\x0d\x0e\x0f\x10\x11\x12\x13\u{9d}\
    \u{85}\x08\u{87}\x18\x19\u{92}\u{8f}\x1c\x1d\x1e\x1f\u{80}\u{81}\u{82}\u{83}\u{84}\x0a\x17\x1b\u{88}\
    \u{89}\u{8a}\u{8b}\u{8c}\x05\x06\x07\u{90}\u{91}\x16\u{93}\u{94}\u{95}\u{96}\x04\u{98}\u{99}\u{9a}\
    \u{9b}\x14\x15\u{9e}\x1a\x20\u{a0}âäàáãåçñ¢.<(+|&éêëèíîïìß!$*);¬-/ÂÄÀÁÃÅÇÑ¦,%_>?øÉÊËÈÍÎÏÌ`:#@'=\"Øab\
    cdefghi«»ðýþ±°jklmnopqrªºæ¸Æ¤µ~stuvwxyz¡¿ÐÝÞ®^£¥·©§¶¼½¾[]¯¨´×{ABCDEFGHI\u{ad}ôöòóõ}JKLMNOPQR¹ûüùúÿ\\\
    ÷STUVWXYZ²ÔÖÒÓÕ0123456789³ÛÜÙÚ\u{9f}";

/// For each other page, pairs of a character of page 37 and the one that it has in that place.
#[rustfmt::skip]
pub const DIFFERENCES: &[(u16, &str)] = &[
    (273, "ä{¢Ä|!ß~!Ü¬^Ä[¦ö@§~ß^¢§@[¬]|{äö¦}üü}\\ÖÖ\\Ü]"),
    (277, "å}¢#|!!¤$Å¬^Å$¦øø¦#Æ@ØØ@æ{Æ[¤]~ü^¢[¬]|{æ}åü~"),
    (278, "ä{å}¢§|!é`!¤$Å¬^Ä#Å$¦ö`é#Ä@Ö¤]~ü^¢§[[¬]|{äö¦}åü~Ö@"),
    (280, "à{ç\\¢°|!é]è}ì~!é¬^¦ò`ù#£@§°[~ì^¢£#§@[¬]|{àò¦}èù`\\ç"),
    (284, "ñ¦¢[!]Ñ#¦ñ#Ñ~¨^¢[^]!¨~"),
    (285, "¢$$£~‾^¢£[[^¯~"),
    (297, "à@ç\\¢°|!é{è}!§¬^¦ù`µ#£@à°[µ`~¨^¢£#§][¬]|¨~{é}èù¦\\ç"),
    (500, "¢[|!!]¬^^¢[¬]|"),
    (870, "àţãăåčñć¢[|!êęèůïľìĺ!]¬^À˝ÃĂÅČÑĆ¦|øˇÊĘÈŮÏĽÌĹØ˘«ś»ňðđþř±şªłºńæšÆ˛µą¡Ś¿ŇÐĐÞŘ®Ş^·£Ą¥ż·Ţ©Ż¶ž¼ź½Ž¾Ź[Ł]Ń¯Š\
        òŕõő¹Ěûűùťÿě²ďÒŔÕŐ³ĎÛŰÙŤ"),
    (871, "¢þ|!!Æ¬Ö`ð@Ðð`þ{æ}Æ]~öÐ@Þ[^¢[¬]|´\\{Þö~}æ\\´Ö^"),
    (1025, "âђäѓàёáєãѕåіçїñј¢[|!éљêњëћèќíўîџïЪì№ßЂ!]¬^ÂЃÄЁÀЄÁЅÃІÅЇÇЈÑЉ¦|øЊÉЋÊЌË\u{ad}ÈЎÍЏÎюÏаÌбØц«д»еðфýгþх±и°йª\
        кºлæм¸нÆо¤пµя¡р¿сÐтÝуÞж®в^ь£ы¥з·ш©э§щ¶ч¼ъ½Ю¾А[Б]Ц¯Д¨Е´Ф×Г\u{ad}ХôИöЙòКóЛõМ¹НûОüПùЯúРÿС÷§²ТÔУÖЖÒВÓЬÕЫ\
        ³ЗÛШÜЭÙЩÚЧ"),
    (1026, "ç{¢Ç|!!Ğ$İ¬^Ç[¦ş`ı#Ö@Ş\"Üð}ý`þ¦¸˛~öÐ]Ý$Þ@^¢[¬]|¯—{çö~}ğü\\\\üÖ#Ü\""),
    (1047, "¬^Ý[^¬[Ý]¨¨]"),
    (1140, "¤€"),
    (1141, "ä{¢Ä|!ß~!Ü¬^Ä[¦ö@§¤€~ß^¢§@[¬]|{äö¦}üü}\\ÖÖ\\Ü]"),
    (1142, "å}¢#|!!€$Å¬^Å$¦øø¦#Æ@ØØ@æ{Æ[¤]~ü^¢[¬]|{æ}åü~"),
    (1143, "ä{å}¢§|!é`!€$Å¬^Ä#Å$¦öÉ\\`é#Ä@Ö¤]~ü^¢§[[¬]|{äö¦}åü~\\ÉÖ@"),
    (1144, "à{ç\\¢°|!é]è}ì~!é¬^¦ò`ù#£@§°[¤€~ì^¢£#§@[¬]|{àò¦}èù`\\ç"),
    (1145, "ñ¦¢[!]Ñ#¦ñ#Ñ¤€~¨^¢[^]!¨~"),
    (1146, "¢$$£¤€~¯^¢£[[^¯~"),
    (1147, "à@ç\\¢°|!é{è}!§¬^¦ù`µ#£@à°[¤€µ`~¨^¢£#§][¬]|¨~{é}èù¦\\ç"),
    (1148, "¢[|!!]¬^¤€^¢[¬]|"),
    (1149, "¢Þ|!!Æ¬Ö`ð@Ðð`þ{æ}Æ]¤€~öÐ@Þ[^¢[¬]|´\\{þö~}æ\\´Ö^"),
];

pub struct CodePage {
    pub letters: [char; 256],
    pub is_ebcdic: bool,
}

impl CodePage {
    /// By a name such as `IBM037`, `cp1047` or `500`.
    pub fn named(name: &str) -> Option<Self> {
        let name = weir_api::normalize(name);
        if matches!(&*name, "ascii" | "usascii" | "iso88591" | "latin1") {
            return Some(Self { letters: std::array::from_fn(|byte| char::from(byte as u8)), is_ebcdic: false });
        }
        let number: u16 = ["ibm", "cp", ""].iter().find_map(|prefix| name.strip_prefix(prefix))?.parse().ok()?;
        let pairs = if number == 37 { "" } else { DIFFERENCES.iter().find(|(own, _)| *own == number)?.1 };
        let (pairs, mut base): (Vec<_>, _) = (pairs.chars().collect(), PAGE_37.chars());
        let letters = std::array::from_fn(|_| {
            let letter = base.next().unwrap_or_default();
            pairs.chunks(2).find(|pair| pair[0] == letter).map_or(letter, |pair| pair[1])
        });
        Some(Self { letters, is_ebcdic: true })
    }

    #[inline]
    pub fn letter(&self, byte: u8) -> char {
        self.letters[usize::from(byte)]
    }

    /// Whether it is all spaces or all low values.
    pub fn is_blank(&self, bytes: &[u8]) -> bool {
        bytes.iter().all(|&byte| self.letter(byte) == ' ') || bytes.iter().all(|&byte| byte == 0)
    }
}

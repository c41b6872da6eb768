use weir_processors_lookup::SimpleKeyValueLookupService;
use weir_processors_xslt::TransformXml;
use weir_testkit::Rig;

use crate::{PLANT, save, saxon};

const IDENTITY: &str =
    r#"<xsl:template match="@*|node()"><xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy></xsl:template>"#;

fn sheet(version: &str, body: &str) -> String {
    format!(
        r#"<xsl:stylesheet version="{version}" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:f="urn:f"
        xmlns:exsl="http://exslt.org/common" xmlns:str="http://exslt.org/strings" exclude-result-prefixes="f exsl str"
        xmlns:xs="http://www.w3.org/2001/XMLSchema">{body}<xsl:output omit-xml-declaration="yes"/></xsl:stylesheet>"#
    )
}

fn at_root(version: &str, body: &str) -> String {
    sheet(version, &format!(r#"<xsl:template match="/">{body}</xsl:template>"#))
}

fn rig(stylesheet: &str) -> Rig {
    Rig::new(TransformXml::DESCRIPTOR).set("XSLT Document", stylesheet).set("Indent", false)
}

#[test]
fn version_1_gives_what_xsltproc_and_saxon_give() {
    let bodies = [
        &format!(r#"{IDENTITY}<xsl:template match="r[. &lt; 0]|@at"/>"#),
        r##"<xsl:output method="text"/><xsl:key name="line" match="r" use="@line"/><xsl:template match="/">
        <xsl:for-each select="//r[generate-id() = generate-id(key('line', @line)[1])]"><xsl:sort select="@line"/>
        <xsl:value-of select="concat(@line, '=', format-number(sum(key('line', @line)), '#,##0.00'), ';')"/>
        </xsl:for-each></xsl:template>"##,
        r#"<xsl:output method="text"/><xsl:template match="/"><xsl:variable name="tree"><xsl:apply-templates select="//r" mode="m">
        <xsl:sort select="@id" data-type="number" order="descending"/></xsl:apply-templates></xsl:variable>
        <xsl:value-of select="exsl:node-set($tree)/n"/></xsl:template>
        <xsl:template match="r" mode="m"><n><xsl:number format="I"/><xsl:value-of select="@id + 1"/></n></xsl:template>"#,
    ];
    let dir = tempfile::tempdir().unwrap();
    for body in bodies {
        let stylesheet = sheet("1.0", body);
        let files = [save(&dir, "sheet.xsl", &stylesheet), save(&dir, "plant.xml", PLANT)];
        let ours = rig(&files[0]).input(PLANT).outcome().unwrap();
        let theirs = weir_rig::command("xsltproc").args(&files).output().unwrap().stdout;
        assert_eq!(ours, String::from_utf8(theirs).unwrap().trim_end().replace("&#xF6;", "ö"));
        assert_eq!(ours, saxon(&stylesheet));
    }
}

#[test]
fn version_2_gives_what_saxon_gives() {
    let bodies = [
        r#"<xsl:template match="/"><xsl:for-each-group select="//r" group-by="@line"><g k="{current-grouping-key()}">
        <xsl:value-of select="current-group()/format-dateTime(@at, '[D01] [MNn] [Y]')" separator="|"/></g>
        </xsl:for-each-group></xsl:template>"#,
        r#"<xsl:function name="f:twice" as="xs:decimal"><xsl:param name="n" as="xs:decimal"/><xsl:sequence select="2 * $n"/>
        </xsl:function><xsl:template match="*:note"/><xsl:template match="r"><xsl:analyze-string select="." regex="(\d+)\.(\d+)">
        <xsl:matching-substring><v f="{regex-group(2)}"><xsl:value-of select="f:twice(xs:decimal(.))"/></v>
        </xsl:matching-substring></xsl:analyze-string></xsl:template>"#,
    ];
    for stylesheet in [sheet("2.0", bodies[0]), sheet("3.0", bodies[1])] {
        assert_eq!(rig(&stylesheet).input(PLANT).outcome().unwrap(), saxon(&stylesheet));
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let rows = [
        (at_root("3.0", r#"<a xsl:expand-text="yes">{1}</a>"#), "expand-text"),
        (sheet("3.0", r#"<xsl:mode on-no-match="shallow-copy"/>"#), "mode"),
        (at_root("3.0", r#"<xsl:value-of select="xml-to-json(.)"/>"#), "xml-to-json"),
        (at_root("1.0", r#"<xsl:value-of select="count(str:tokenize(.))"/>"#), "str:tokenize"),
        (at_root("2.0", r#"<xsl:result-document href="a.xml"/>"#), "result-document"),
        (sheet("1.0", r#"<xsl:include href="missing.xsl"/>"#), "missing.xsl"),
    ];
    for (stylesheet, name) in rows {
        let problems = rig(&stylesheet).problems();
        assert!(problems.contains(name), "{name}: {problems}");
    }
}

#[test]
fn takes_parameters_as_text_and_stylesheets_from_a_lookup() {
    let body =
        r#"<xsl:param name="p"/><xsl:template match="/"><a><b><xsl:value-of select="$p"/></b></a></xsl:template>"#;
    let rig = Rig::new(TransformXml::DESCRIPTOR).service("XSLT Lookup", SimpleKeyValueLookupService::DESCRIPTOR, &[]);
    let rig = rig.service_dynamic("XSLT Lookup", &[("k", &sheet("2.0", body))]).set("XSLT Lookup Key", "${key}");
    let out = rig.dynamic("p", "${p}").input_with("<x/>", &[("key", "k"), ("p", "<'&")]).input("<y/>").run();
    assert!(out.one("success").text().contains(" <b>&lt;'&amp;</b>\n"), "{}", out.one("success").text());
    assert_eq!(out.texts("failure"), ["<y/>"]);
}

#[test]
fn secure_processing_keeps_reading_in_the_stylesheets_directory() {
    let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    save(&dir, "inner.xsl", &at_root("1.0", r#"<xsl:value-of select="document(string(/a))"/>"#));
    save(&dir, "near.xml", "<t>near</t>");
    let path = save(&dir, "outer.xsl", &sheet("1.0", r#"<xsl:import href="inner.xsl"/>"#));
    let far = format!("<a>{}</a>", save(&elsewhere, "far.xml", "<t>far</t>"));
    assert_eq!(rig(&path).input("<a>near.xml</a>").outcome().unwrap(), "near");
    assert_eq!(rig(&path).input(&far).input("<!DOCTYPE a><a>near.xml</a>").run().routes(), ["failure"]);
    assert_eq!(rig(&path).set("Secure Processing", false).input(&far).outcome().unwrap(), "far");
}

#[test]
fn a_failed_transformation_leaves_the_item_unchanged() {
    let body = r#"<xsl:template match="stop"><xsl:message terminate="yes">halt</xsl:message></xsl:template>
        <xsl:template match="loop"><a><xsl:apply-templates select="."/></a></xsl:template>"#;
    let bad = ["<stop/>", "<loop/>", "<a>"];
    let deep = format!("{}x{}", "<a>".repeat(100), "</a>".repeat(100));
    let out = bad.iter().fold(rig(&sheet("1.0", &format!("{IDENTITY}{body}"))), Rig::input).input(&deep).run();
    assert_eq!(out.texts("failure"), bad);
    assert_eq!(out.texts("success"), [deep]);
}

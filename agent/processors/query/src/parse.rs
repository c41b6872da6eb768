//! From text to the parser's tree.

use sqlparser::ast::Query;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use weir_api::{Error, Result};

const MAX_SIZE: usize = 256 * 1024;
/// A chain of operators makes a tree as deep as it is long, and dropping that takes stack.
const MAX_WORDS: usize = 3000;
const MAX_NESTING: usize = 50;

/// Calcite with `Lex.MYSQL_ANSI`.
#[derive(Debug)]
struct Calcite;

impl Dialect for Calcite {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || matches!(letter, '_' | '$')
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_limit_comma(&self) -> bool {
        true
    }

    fn require_interval_qualifier(&self) -> bool {
        true
    }
}

pub fn parse(sql: &str) -> Result<Box<Query>> {
    if sql.len() > MAX_SIZE {
        return Err(Error::invalid(format!("the query is longer than {} KiB", MAX_SIZE / 1024)));
    }
    let mut tokens = Tokenizer::new(&Calcite, sql).tokenize_with_location().map_err(|error| not_sql(error.into()))?;
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    let is_data = |token: &Token| matches!(token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_));
    if tokens.iter().filter(|it| !is_data(&it.token)).count() > MAX_WORDS {
        return Err(Error::invalid(format!("the query has more than {MAX_WORDS} words and operators")));
    }
    name_trimmed_spaces(&mut tokens);
    let mut parser = Parser::new(&Calcite).with_recursion_limit(MAX_NESTING).with_tokens_with_locations(tokens);
    let query = parser.parse_query().map_err(not_sql)?;
    let _ = parser.consume_token(&Token::SemiColon);
    parser.expect_token(&Token::EOF).map_err(not_sql)?;
    Ok(query)
}

/// The parser knows `TRIM(BOTH ' ' FROM a)`, but not the standard's `TRIM(BOTH FROM a)`.
fn name_trimmed_spaces(tokens: &mut Vec<TokenWithSpan>) {
    for end in (4..=tokens.len()).rev() {
        let keyword =
            |back: usize| if let Token::Word(word) = &tokens[end - back].token { Some(word.keyword) } else { None };
        if let [Some(Keyword::TRIM), Some(Keyword::BOTH | Keyword::LEADING | Keyword::TRAILING), Some(Keyword::FROM)] =
            [4, 2, 1].map(keyword)
        {
            tokens.insert(end - 1, TokenWithSpan::wrap(Token::SingleQuotedString(" ".into())));
        }
    }
}

fn not_sql(error: ParserError) -> Error {
    match error {
        ParserError::RecursionLimitExceeded => Error::invalid("the query is nested too deeply"),
        ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => {
            Error::invalid(format!("it is not a valid SQL query: {cause}"))
        }
    }
}

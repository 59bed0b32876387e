//! TypeScript to JavaScript.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::{ParseOptions, Parser, ParserReturn};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};

use super::{Fault, FaultKind};

pub struct Transpiled {
    pub javascript: String,
    /// Every module named by anything but `import type`, including the imports that were dropped as unused.
    pub modules: Vec<String>,
}

pub fn parse_module<'a>(allocator: &'a Allocator, source: &'a str, language: SourceType) -> ParserReturn<'a> {
    let options = ParseOptions { build_module_record: true, ..ParseOptions::default() };
    Parser::new(allocator, source, language.with_module(true)).with_options(options).parse()
}

pub fn transpile(path: &str, source: &str) -> Result<Transpiled, Fault> {
    let check = |diagnostics: &Diagnostics| match diagnostics.errors().next() {
        None => Ok(()),
        Some(error) => {
            let offset = error.labels.first().map_or(0, |label| label.offset() as usize);
            let line = source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            Err(Fault::new(FaultKind::SyntaxError, path, format!("syntax error on line {line}: {error}")))
        }
    };
    let allocator = Allocator::default();
    let parsed = parse_module(&allocator, source, SourceType::ts());
    check(&parsed.diagnostics)?;
    let mut program = parsed.program;
    let requests = parsed.module_record.iter().flat_map(|record| &record.requested_modules);
    let modules = requests
        .filter(|(_, uses)| uses.iter().any(|request| !request.is_type))
        .map(|(name, _)| name.to_string())
        .collect();

    let analysed = SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true).build(&program);
    check(&analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();
    let options = TransformOptions::default();
    let transformer = Transformer::new(&allocator, Path::new(path), &options);
    check(&transformer.build_with_scoping(scoping, &mut program).diagnostics)?;

    let options = CodegenOptions { comments: CommentOptions::disabled(), ..CodegenOptions::default() };
    Ok(Transpiled { javascript: Codegen::new().with_options(options).build(&program).code, modules })
}

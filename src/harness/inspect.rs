//! The static check of an extension: what it may name, and which powers it uses.
//!
//! It reads the transpiled JavaScript, so that no `declare` or cast can hide what will run.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use oxc::allocator::Allocator;
use oxc::ast::ast::{
    Argument, AssignmentTargetPropertyIdentifier, AssignmentTargetPropertyProperty, BindingProperty,
    CallExpression, ExportDefaultDeclarationKind, Expression, FormalParameters, IdentifierReference,
    ImportDeclaration, ImportDeclarationSpecifier, ImportExpression, MemberExpression, Program, PropertyKey,
    Statement, StringLiteral,
};
use oxc::ast_visit::{Visit, walk};
use oxc::semantic::{Scoping, SemanticBuilder, SymbolId};
use oxc::span::SourceType;
use serde::{Deserialize, Serialize};

use super::compile::{parse_module, transpile};
use super::folder::check_size;
use super::power::Power;
use super::{Fault, FaultKind, Phase};

/// The events that the host fires, in the order of a session.
pub(crate) const EVENTS: [&str; 16] = [
    "session_start",
    "input",
    "before_agent_start",
    "agent_start",
    "turn_start",
    "context",
    "message_end",
    "tool_execution_start",
    "tool_call",
    "tool_result",
    "tool_execution_end",
    "turn_end",
    "agent_end",
    "agent_before_settle",
    "agent_settled",
    "session_shutdown",
];
const PI_MEMBERS: &str = "on events registerTool sendMessage sendUserMessage appendEntry exec";
const CONTEXT_MEMBERS: &str = "cwd hasUI ui abort getContextUsage";
const GLOBALS: &str = "undefined NaN Infinity Object Array String Number Boolean BigInt Symbol Math JSON Date RegExp \
    Map Set WeakMap WeakSet Promise Error TypeError RangeError SyntaxError parseInt parseFloat isNaN isFinite \
    encodeURIComponent decodeURIComponent Uint8Array Uint32Array Int32Array Float64Array ArrayBuffer \
    structuredClone console";
/// Each of these leads from an ordinary value to `Function` or the global object, and so to all of Node.
const ESCAPES: &str = "constructor prototype __proto__ getPrototypeOf setPrototypeOf getOwnPropertyDescriptor \
    getOwnPropertyDescriptors defineProperty defineProperties __lookupGetter__ __lookupSetter__ __defineGetter__ \
    __defineSetter__ prepareStackTrace captureStackTrace";
/// The values that the host offers under each module's name.
const MODULES: [(&str, &str); 6] = [
    ("typebox", "Type"),
    ("@sinclair/typebox", "Type"),
    ("@earendil-works/pi-ai", "Type StringEnum"),
    ("@mariozechner/pi-ai", "Type StringEnum"),
    ("@earendil-works/pi-coding-agent", "isToolCallEventType"),
    ("@mariozechner/pi-coding-agent", "isToolCallEventType"),
];
/// oxc recurses once for each nested bracket, and a block may be nothing but brackets.
const PARSER_STACK_BYTES: usize = 512 << 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockInfo {
    pub phase: Phase,
    pub events: Vec<String>,
    /// What it can do, in plain words.
    pub powers: Vec<String>,
}

pub(crate) struct Checked {
    pub info: BlockInfo,
    pub javascript: String,
    pub imports: BTreeSet<String>,
}

/// The value of a `// key: value` line among the comments that open a block.
pub fn header<'a>(source: &'a str, key: &str) -> Option<&'a str> {
    let lines = source.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
    let mut fields = lines.map_while(|line| line.strip_prefix("//")).filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
}

/// Checks one file of the surface without running it.
pub fn inspect(path: &str, source: &str) -> Result<BlockInfo, Fault> {
    if path.ends_with(".md") {
        return Ok(BlockInfo {
            phase: Phase::A,
            events: Vec::new(),
            powers: vec![Power::Prompt.words().into()],
        });
    }
    check(path, source).map(|checked| checked.info.clone())
}

/// Checks and transpiles an extension, once for each source in the life of the process.
pub(crate) fn check(path: &str, source: &str) -> Result<Arc<Checked>, Fault> {
    static CHECKED: LazyLock<Mutex<HashMap<String, Arc<Checked>>>> = LazyLock::new(Mutex::default);
    check_size(path, source)?;
    let cache = || CHECKED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(checked) = cache().get(source) {
        return Ok(checked.clone());
    }
    let checked = std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        match builder.spawn_scoped(scope, || analyse(path, source)) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => analyse(path, source),
        }
    })?;
    Ok(cache().entry(source.into()).or_insert(Arc::new(checked)).clone())
}

fn analyse(path: &str, source: &str) -> Result<Checked, Fault> {
    let unsupported = |detail: String| Fault::new(FaultKind::Unsupported, path, detail);
    let phase = header(source, "phase").map_or(Ok(Phase::A), str::parse).map_err(unsupported)?;
    let transpiled = transpile(path, source)?;
    if let Some(module) = transpiled.modules.iter().find(|module| exports_of(module).is_none()) {
        return Err(unsupported(format!(
            "it imports `{module}`; a block is one file with no access to Node"
        )));
    }

    let allocator = Allocator::default();
    let parsed = parse_module(&allocator, &transpiled.javascript, SourceType::mjs());
    if parsed.module_record.is_some_and(|record| !record.import_metas.is_empty()) {
        return Err(unsupported("`import.meta` is not available to a block".into()));
    }
    let semantic = SemanticBuilder::new().build(&parsed.program).semantic;
    let parameters = factory_parameters(&parsed.program)
        .ok_or_else(|| unsupported("it needs `export default function (pi: ExtensionAPI) { ... }`".into()))?;
    let mut survey = Survey {
        path,
        phase,
        scoping: semantic.scoping(),
        pi: parameter(parameters, 0),
        contexts: Vec::new(),
        tools: 0,
        events: BTreeSet::new(),
        powers: BTreeSet::new(),
        imports: BTreeSet::new(),
        fault: None,
    };
    survey.visit_program(&parsed.program);
    let Survey { events, powers, imports, fault, .. } = survey;
    if let Some(fault) = fault {
        return Err(fault);
    }
    let events = EVENTS.into_iter().filter(|event| events.contains(*event)).map(String::from).collect();
    let info = BlockInfo { phase, events, powers: powers.into_iter().map(String::from).collect() };
    Ok(Checked { info, javascript: transpiled.javascript.clone(), imports })
}

fn listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|entry| entry == name)
}

fn exports_of(module: &str) -> Option<&'static str> {
    MODULES.iter().find(|(name, _)| *name == module).map(|(_, exports)| *exports)
}

fn parameters_of<'a, 'b>(function: &'b Expression<'a>) -> Option<&'b FormalParameters<'a>> {
    match function.get_inner_expression() {
        Expression::ArrowFunctionExpression(function) => Some(&function.params),
        Expression::FunctionExpression(function) => Some(&function.params),
        _ => None,
    }
}

/// The parameters of the default export, whether it is written in place or by name.
fn factory_parameters<'a, 'b>(program: &'b Program<'a>) -> Option<&'b FormalParameters<'a>> {
    let exported = program.body.iter().find_map(|statement| match statement {
        Statement::ExportDefaultDeclaration(export) => Some(&export.declaration),
        _ => None,
    })?;
    let name = match exported {
        ExportDefaultDeclarationKind::FunctionDeclaration(function) => return Some(&function.params),
        ExportDefaultDeclarationKind::Identifier(identifier) => identifier.name,
        other => return parameters_of(other.as_expression()?),
    };
    program.body.iter().find_map(|statement| match statement {
        Statement::FunctionDeclaration(function) if function.name() == Some(name) => Some(&*function.params),
        Statement::VariableDeclaration(variables) => {
            let named = variables.declarations.iter().find(|it| it.id.get_identifier_name() == Some(name))?;
            parameters_of(named.init.as_ref()?)
        }
        _ => None,
    })
}

fn parameter(parameters: &FormalParameters, index: usize) -> Option<SymbolId> {
    Some(parameters.items.get(index)?.pattern.get_binding_identifier()?.symbol_id())
}

/// The value of a string that is spelled out, in one piece or several.
fn constant_text(expression: &Expression) -> Option<String> {
    match expression.get_inner_expression() {
        Expression::StringLiteral(literal) => Some(literal.value.display().to_string()),
        Expression::TemplateLiteral(template) => {
            template.single_quasi().map(|text| text.display().to_string())
        }
        Expression::BinaryExpression(sum) => Some(constant_text(&sum.left)? + &constant_text(&sum.right)?),
        _ => None,
    }
}

struct Survey<'s> {
    path: &'s str,
    phase: Phase,
    scoping: &'s Scoping,
    pi: Option<SymbolId>,
    /// The `ctx` parameter of each handler.
    contexts: Vec<SymbolId>,
    tools: u32,
    events: BTreeSet<String>,
    powers: BTreeSet<&'static str>,
    imports: BTreeSet<String>,
    fault: Option<Fault>,
}

impl Survey<'_> {
    fn refuse(&mut self, detail: String) {
        self.fault.get_or_insert(Fault::new(FaultKind::Unsupported, self.path, detail));
    }

    fn claim(&mut self, power: Power) {
        self.open(power);
        if let Some(detail) = power.refusal(self.phase) {
            self.fault.get_or_insert(Fault::new(FaultKind::WrongPhase, self.path, detail));
        }
    }

    /// Lists a power that an event puts within reach. Without the power, a block can only watch the event.
    fn open(&mut self, power: Power) {
        if power.refusal(self.phase).is_none() {
            self.powers.insert(power.words());
        }
    }

    fn key(&mut self, key: &PropertyKey) {
        if let Some(name) = key.static_name() {
            self.property(name.as_str().unwrap_or_default());
        }
    }

    fn property(&mut self, name: &str) {
        if listed(ESCAPES, name) {
            self.refuse(format!(
                "`{name}` could reach Node under Pi; use plain objects, Map and Object.hasOwn"
            ));
        }
    }

    fn symbol(&self, expression: &Expression) -> Option<SymbolId> {
        self.scoping.get_reference(expression.get_identifier_reference()?.reference_id()).symbol_id()
    }

    /// Helpers that are handed the API usually keep its name.
    fn is_pi(&self, expression: &Expression) -> bool {
        expression.is_specific_id("pi") || self.pi.is_some() && self.symbol(expression) == self.pi
    }

    fn subscription(&mut self, arguments: &[Argument]) {
        let argument = |index: usize| arguments.get(index).and_then(Argument::as_expression);
        self.contexts.extend(argument(1).and_then(parameters_of).and_then(|list| parameter(list, 1)));
        let Some(event) = argument(0).and_then(constant_text) else {
            return self.refuse("give `pi.on` the event's name as a plain string".into());
        };
        match event.as_str() {
            "input" | "before_agent_start" => self.open(Power::Prompt),
            "tool_call" => {
                self.open(Power::BlockCalls);
                self.open(Power::Rewrite);
            }
            "tool_result" => self.open(Power::Shape),
            "turn_end" => self.open(Power::Send),
            "agent_before_settle" => self.open(Power::RefuseStop),
            "context" => self.claim(Power::Context),
            name if EVENTS.contains(&name) => {}
            _ => {
                self.refuse(format!("the event `{event}` is not supported; use one of {}", EVENTS.join(", ")))
            }
        }
        self.events.insert(event);
    }

    fn pi_member(&mut self, name: &str) {
        match name {
            "exec" => self.claim(Power::Exec),
            "sendMessage" | "sendUserMessage" => self.claim(Power::Send),
            "registerTool" => {
                self.tools += 1;
                self.powers.insert(if self.phase == Phase::A {
                    "add a completion tool"
                } else {
                    "add a tool"
                });
                if self.tools > 1 {
                    self.claim(Power::Tools);
                }
            }
            _ if listed(PI_MEMBERS, name) => {}
            _ => self.refuse(format!("`pi.{name}` is not supported; `pi` has: {PI_MEMBERS}")),
        }
    }
}

impl<'a> Visit<'a> for Survey<'_> {
    fn visit_import_declaration(&mut self, import: &ImportDeclaration<'a>) {
        let module = import.source.value.display().to_string();
        let exports = exports_of(&module).unwrap_or_default();
        let offered = |specifier: &ImportDeclarationSpecifier| matches!(specifier, ImportDeclarationSpecifier::ImportSpecifier(it) if listed(exports, &it.imported.name()));
        if !import.specifiers.iter().flatten().all(offered) {
            self.refuse(format!("from `{module}` a block may import types and, by name, only: {exports}"));
        }
        self.imports.insert(module);
    }

    fn visit_import_expression(&mut self, _: &ImportExpression<'a>) {
        self.refuse("`import()` is not available; a block is one file with no access to Node".into());
    }

    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        let name = identifier.name.as_str();
        if self.scoping.get_reference(identifier.reference_id()).symbol_id().is_none()
            && !listed(GLOBALS, name)
        {
            self.refuse(format!(
                "`{name}` is not defined for a block, which has no Node, network, timers or eval"
            ));
        }
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if let Some(member) = call.callee.get_member_expr()
            && member.static_property_name().is_some_and(|name| name == "on")
            && self.is_pi(member.object())
        {
            self.subscription(&call.arguments);
        }
        walk::walk_call_expression(self, call);
    }

    fn visit_member_expression(&mut self, member: &MemberExpression<'a>) {
        let name = match member {
            MemberExpression::ComputedMemberExpression(member) => constant_text(&member.expression),
            _ => member.static_property_name().map(|name| name.display().to_string()),
        };
        if let Some(name) = name {
            self.property(&name);
            if self.is_pi(member.object()) {
                self.pi_member(&name);
            } else if self.symbol(member.object()).is_some_and(|symbol| self.contexts.contains(&symbol)) {
                if name == "abort" {
                    self.claim(Power::EndRun);
                } else if !listed(CONTEXT_MEMBERS, &name) {
                    self.refuse(format!("`ctx.{name}` is not supported; `ctx` has: {CONTEXT_MEMBERS}"));
                }
            }
        }
        walk::walk_member_expression(self, member);
    }

    fn visit_binding_property(&mut self, property: &BindingProperty<'a>) {
        self.key(&property.key);
        walk::walk_binding_property(self, property);
    }

    fn visit_assignment_target_property_identifier(&mut self, it: &AssignmentTargetPropertyIdentifier<'a>) {
        self.property(&it.binding.name);
        walk::walk_assignment_target_property_identifier(self, it);
    }

    fn visit_assignment_target_property_property(&mut self, it: &AssignmentTargetPropertyProperty<'a>) {
        self.key(&it.name);
        walk::walk_assignment_target_property_property(self, it);
    }

    fn visit_string_literal(&mut self, literal: &StringLiteral<'a>) {
        self.property(literal.value.as_str().unwrap_or_default());
    }
}

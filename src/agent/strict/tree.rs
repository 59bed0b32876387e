//! The plan tree, projected from the log.

use std::collections::{BTreeMap, BTreeSet};

use super::log::{Call, Cause, Entry, Intent, Refusal, Role};

pub const ROOT: usize = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Open,
    Split,
    Committed,
    Stuck,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub intent: Intent,
    pub role: Role,
    pub status: Status,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub depth: u32,
    pub effort: Effort,
    pub call: Option<Call>,
    pub output: String,
    /// Why the last try failed.
    pub error: Option<String>,
    /// What its calls have changed.
    pub changed: BTreeSet<String>,
    /// Files that must be written anew before they are seen again.
    pub rewriting: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Effort {
    pub tries: u32,
    pub tokens: u64,
    pub ms: u64,
    pub failed_checks: u32,
    pub quoting_errors: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// Leaves, as they were committed or got stuck.
    pub closed: Vec<usize>,
    /// The node that last produced each name.
    pub producers: BTreeMap<String, usize>,
    /// The node that made the last call.
    pub acting: usize,
    last_error: Option<String>,
}

impl Tree {
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Began { task } => self.add(Intent::to(task), Role::Step, None),
            Entry::Planned { parent, role, steps } => {
                steps.iter().for_each(|intent| self.add(intent.clone(), *role, Some(*parent)));
                if *role == Role::Step {
                    self.nodes[*parent].status = Status::Split;
                }
            }
            Entry::Asked { node, tokens, ms } => {
                let effort = &mut self.nodes[*node].effort;
                (effort.tries, effort.tokens, effort.ms) =
                    (effort.tries + 1, effort.tokens + tokens, effort.ms + ms);
            }
            Entry::Refused { refusal: Refusal::WeakerCheck, .. } => {}
            Entry::Refused { node, why, .. } => self.nodes[*node].error = Some(why.clone()),
            Entry::Checking { node, check, derived } => {
                let old = self.nodes[*node].intent.check.replace(check.clone()).filter(|_| *derived);
                for other in self.nodes.iter_mut().filter(|other| old.is_some() && other.intent.check == old)
                {
                    other.intent.check = Some(check.clone());
                }
            }
            Entry::Acted { node, call } => {
                (self.acting, self.nodes[*node].call) = (*node, Some(call.clone()))
            }
            Entry::Observed { node, output, failed } => self.nodes[*node].observe(output, *failed),
            Entry::Changed { cause: Cause::Call, changes } => {
                let node = &mut self.nodes[self.acting];
                node.rewriting.retain(|path| !changes.contains_key(path));
                node.changed.extend(changes.keys().cloned());
            }
            Entry::Verified { node: Some(node), check, failure: Some(failure), .. } => {
                let node = &mut self.nodes[*node];
                node.effort.failed_checks += 1;
                node.error = Some(format!("The check that {check} fails: {failure}"));
            }
            Entry::Rewriting { node, paths } => {
                let node = &mut self.nodes[*node];
                (node.rewriting, node.call, node.error) = (paths.clone(), None, None);
            }
            Entry::Committed { node } => {
                self.producers.extend(self.nodes[*node].intent.produces.iter().map(|it| (it.clone(), *node)));
                self.close(*node, Status::Committed);
            }
            Entry::Stuck { node } => self.close(*node, Status::Stuck),
            _ => {}
        }
        if let Entry::Refused { node, .. }
        | Entry::Verified { node: Some(node), .. }
        | Entry::Stuck { node } = entry
        {
            self.last_error = self.nodes[*node].error.clone();
        }
    }

    /// A fix goes ahead of the siblings that have yet to start, and takes over the error.
    fn add(&mut self, intent: Intent, role: Role, parent: Option<usize>) {
        let (id, mut error) = (self.nodes.len(), None);
        if let Some(parent) = parent {
            let siblings = &self.nodes[parent].children;
            let closed = siblings.iter().take_while(|&&it| self.nodes[it].is_closed()).count();
            let place = if role == Role::Fix { closed } else { siblings.len() };
            if role == Role::Fix {
                error = self.last_error.clone();
            }
            self.nodes[parent].children.insert(place, id);
        }
        self.nodes.push(Node {
            intent,
            role,
            status: Status::Open,
            parent,
            children: Vec::new(),
            depth: parent.map_or(0, |parent| self.nodes[parent].depth + 1),
            effort: Effort::default(),
            call: None,
            output: String::new(),
            error,
            changed: BTreeSet::new(),
            rewriting: Vec::new(),
        });
    }

    fn close(&mut self, node: usize, status: Status) {
        self.closed.extend((self.nodes[node].status == Status::Open).then_some(node));
        self.nodes[node].status = status;
    }

    /// Depth first: the node to work on now.
    pub fn next(&self) -> usize {
        let open_child =
            |&id: &usize| self.nodes[id].children.iter().copied().find(|&it| !self.nodes[it].is_closed());
        std::iter::successors(Some(ROOT), open_child).last().unwrap_or(ROOT)
    }

    /// What a step consumes, and what those were made from, with the number of edges on the way.
    pub fn closure(&self, node: usize) -> (BTreeSet<&str>, usize) {
        let (mut names, mut edges) = (BTreeSet::new(), 0);
        let (mut due, mut seen) = (vec![node], BTreeSet::from([node]));
        while let Some(node) = due.pop() {
            for name in &self.nodes[node].intent.consumes {
                edges += 1;
                names.insert(name.as_str());
                due.extend(self.producers.get(name).filter(|&&producer| seen.insert(producer)));
            }
        }
        (names, edges)
    }

    pub fn complexity(&self, node: usize) -> usize {
        let (names, edges) = self.closure(node);
        names.len().max(edges)
    }

    /// One line for each node, in the order of the walk.
    pub fn lines(&self) -> Vec<String> {
        let (mut lines, mut due) = (Vec::new(), Vec::from_iter(self.nodes.first().map(|_| ROOT)));
        let current = due.first().map(|_| self.next());
        while let Some(id) = due.pop() {
            let node = &self.nodes[id];
            let mark = match node.status {
                Status::Committed => 'x',
                Status::Stuck => '!',
                _ if Some(id) == current => '>',
                _ => ' ',
            };
            let goal: String = node.intent.goal.lines().next().unwrap_or_default().chars().take(70).collect();
            lines.push(format!("{}[{mark}] {goal}", "  ".repeat(node.depth as usize)));
            due.extend(node.children.iter().rev());
        }
        lines
    }
}

impl Node {
    pub fn is_closed(&self) -> bool {
        matches!(self.status, Status::Committed | Status::Stuck)
    }

    fn observe(&mut self, output: &str, failed: bool) {
        const QUOTING: [&str; 4] = ["oldText", "unexpected EOF", "unterminated", "-e expression"];
        self.effort.quoting_errors += u32::from(failed && QUOTING.iter().any(|sign| output.contains(sign)));
        (self.output, self.error) = (output.to_owned(), failed.then(|| output.to_owned()));
    }
}

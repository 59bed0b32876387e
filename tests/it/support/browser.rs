//! Real Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::parts::has_part;

const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1280,900",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    /// The page's exceptions and console complaints, and its requests for anything but itself.
    pub complaints: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    /// `None`, with a word on why, where Chromium is missing.
    pub fn start() -> Option<Self> {
        if !has_part(Command::new("chromium").arg("--version").output().is_ok(), "chromium") {
            return None;
        }
        let profile = tempfile::tempdir().unwrap();
        let mut process = Command::new("sh")
            // Chromium reads its commands from descriptor 3, and answers on 4.
            .args(["-c", "exec chromium \"$@\" 3<&0 4>&1 >/dev/null 2>&1", "sh"])
            .args(FLAGS)
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .arg("about:blank")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            answers,
            session: Value::Null,
            calls: 0,
            complaints: Vec::new(),
            _profile: profile,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))
            ["sessionId"]
            .take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    /// Returns once the page has loaded and its script has run.
    pub fn open(&mut self, file: &Path) {
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        self.wait_for("location.protocol === 'file:' && document.readyState === 'complete'");
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let request = json!({"expression": script, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    pub fn wait_for(&mut self, condition: &str) {
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
        while self.eval(&format!("Boolean({condition})")) != true {
            assert!(std::time::Instant::now() < deadline, "never true: {condition}\n{:?}", self.complaints);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }

    pub fn click(&mut self, selector: &str) {
        let click = "new MouseEvent('click', {bubbles: true, cancelable: true})";
        self.eval(&format!("document.querySelector({}).dispatchEvent({click})", json!(selector)));
    }

    /// The text of every element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script =
            format!("[...document.querySelectorAll({})].map((it) => it.textContent)", json!(selector));
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.process.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium went away");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            match message["method"].as_str() {
                Some("Network.requestWillBeSent") if message["params"]["type"] == "Document" => {}
                Some("Network.requestWillBeSent" | "Runtime.exceptionThrown" | "Log.entryAdded") => {
                    self.complaints.push(message);
                }
                _ => {}
            }
        }
    }
}

impl Drop for Browser {
    /// Chromium quits when its pipe closes, which waiting does first.
    fn drop(&mut self) {
        drop(self.process.wait());
    }
}

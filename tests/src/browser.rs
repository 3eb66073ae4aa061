//! Headless Chromium, driven over WebDriver, and the `framesift ui` that it is pointed at.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::programs::Agent;

/// WebDriver's names for keys that are no letter.
pub mod key {
    pub const ENTER: &str = "\u{e007}";
    pub const ESCAPE: &str = "\u{e00c}";
    pub const LEFT: &str = "\u{e012}";
    pub const UP: &str = "\u{e013}";
    pub const RIGHT: &str = "\u{e014}";
    pub const DOWN: &str = "\u{e015}";
}

const PATIENCE: Duration = Duration::from_secs(60);

/// `framesift ui`. It is killed when dropped.
pub struct Ui {
    pub process: Child,
    /// With the token after its `#`.
    pub address: String,
}

impl Ui {
    pub async fn start(agent: &Agent, arguments: &[&str]) -> Self {
        let mut command = agent.command([&["ui"], arguments].concat());
        let mut process = command.env("FRAMESIFT_LOG", "warn").stderr(Stdio::inherit()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap();
        Self { process, address: line.expect("the page did not start") }
    }

    pub fn origin_and_token(&self) -> (&str, &str) {
        self.address.split_once("/#").unwrap()
    }
}

/// It is killed when dropped.
pub struct Browser {
    driver: Child,
    client: reqwest::Client,
    session: String,
    /// Its profile and its downloads.
    folder: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").envs(["TMPDIR", "HOME"].map(|name| (name, folder.path()))).env("TZ", "UTC");
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::null()).process_group(0).spawn();
        let mut driver = spawned.expect("chromedriver is missing; use ./run test");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = loop {
            let line = lines.next_line().await.unwrap().expect("chromedriver did not start");
            if let Some((_, port)) = line.split_once("successfully on port ") {
                break port.trim_end_matches('.').to_owned();
            }
        };
        framesift_server::cryptography().as_ref().clone().install_default().ok();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser =
            Self { driver, client, session: format!("http://127.0.0.1:{port}/session"), folder };

        // Its sandbox does not start for root. It can reach nothing but loopback.
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
            "--window-size=1440,1040",
        ];
        let wishes = json!({
            "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "WARNING" },
            "timeouts": { "script": PATIENCE.as_millis() },
        });
        let opened = browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } })).await;
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        let downloads = json!({ "behavior": "allow", "downloadPath": browser.folder.path() });
        browser.devtools("Browser.setDownloadBehavior", downloads).await;
        browser
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let reply = self.client.post(format!("{}{path}", self.session)).json(&body).send().await.unwrap();
        let (status, mut answer) = (reply.status(), reply.json::<Value>().await.unwrap());
        assert!(status.is_success(), "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].take()
    }

    pub async fn open(&self, address: &str) {
        self.post("/url", json!({ "url": address })).await;
    }

    /// Of an expression, which may `await`. In it `$` finds an element and `$$` an array of them.
    pub async fn value(&self, expression: &str) -> Value {
        let script = format!(
            "const $ = (css) => document.querySelector(css), $$ = (css) => [...document.querySelectorAll(css)];
             return (async () => {expression})()"
        );
        self.post("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    pub async fn until(&self, condition: &str) {
        let started = Instant::now();
        while self.value(&format!("Boolean({condition})")).await != true {
            if started.elapsed() > PATIENCE {
                let (page, errors) = (self.text("body").await, self.complaints().await);
                panic!("{condition} never came true. The console has {errors:?}, and the page says:\n{page}");
            }
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
    }

    /// As it is shown.
    pub async fn text(&self, css: &str) -> String {
        self.value(&format!("$({css:?}).innerText")).await.as_str().unwrap().to_owned()
    }

    pub async fn until_says(&self, css: &str, text: &str) {
        self.until(&format!("$({css:?})?.checkVisibility() && $({css:?}).textContent.includes({text:?})"))
            .await;
    }

    async fn element(&self, css: &str) -> Value {
        self.until(&format!("$({css:?})")).await;
        self.post("/element", json!({ "using": "css selector", "value": css })).await
    }

    async fn act_on(&self, css: &str, action: &str, body: Value) {
        let element = self.element(css).await;
        let id = element.as_object().and_then(|fields| fields.values().next()?.as_str()).unwrap();
        self.post(&format!("/element/{id}/{action}"), body).await;
    }

    /// Once it is shown, and its part of the page is not busy.
    pub async fn click(&self, css: &str) {
        self.until(&format!("$({css:?})?.checkVisibility() && !$({css:?}).closest('[aria-busy]')")).await;
        self.act_on(css, "click", json!({})).await;
    }

    /// In place of what the field holds.
    pub async fn fill(&self, css: &str, text: &str) {
        self.act_on(css, "clear", json!({})).await;
        self.act_on(css, "value", json!({ "text": text })).await;
    }

    /// As if from a file manager.
    pub async fn drop_file(&self, path: &Path) {
        let data = json!({ "items": [], "files": [path], "dragOperationsMask": 1 });
        for stage in ["dragEnter", "dragOver", "drop"] {
            self.devtools(
                "Input.dispatchDragEvent",
                json!({ "type": stage, "x": 300, "y": 90, "data": data }),
            )
            .await;
        }
    }

    /// Each in turn, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({ "type": way, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes) });
        self.post("/actions", json!({ "actions": [keyboard] })).await;
    }

    /// Between two points, in pixels from the element's middle.
    pub async fn drag(&self, css: &str, from: [i32; 2], to: [i32; 2]) {
        let origin = self.element(css).await;
        let [from, to] =
            [from, to].map(|[x, y]| json!({ "type": "pointerMove", "origin": origin, "x": x, "y": y }));
        let [down, up] = ["pointerDown", "pointerUp"].map(|way| json!({ "type": way, "button": 0 }));
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": [from, down, to, up] });
        self.post("/actions", json!({ "actions": [mouse] })).await;
    }

    pub async fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters })).await
    }

    /// As PNG.
    pub async fn screenshot(&self) -> Vec<u8> {
        let shot = self.devtools("Page.captureScreenshot", json!({})).await;
        BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()
    }

    /// The content of the one file of this extension, once it has been downloaded.
    pub async fn download(&self, extension: &str) -> Vec<u8> {
        let started = Instant::now();
        loop {
            let mut files = self.folder.path().read_dir().unwrap().map(|file| file.unwrap().path());
            let found = files.find(|path| path.extension().is_some_and(|its| its == extension));
            // The name is first held by an empty file.
            if let Some(content) =
                found.and_then(|path| std::fs::read(path).ok()).filter(|content| !content.is_empty())
            {
                return content;
            }
            assert!(started.elapsed() < PATIENCE, "no .{extension} was downloaded");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// The console's warnings and errors, since the last call.
    pub async fn complaints(&self) -> Vec<String> {
        let log = self.post("/se/log", json!({ "type": "browser" })).await;
        log.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // SAFETY: the driver has not been waited for, so the group that it leads, with its Chromium, is still its own.
        self.driver.id().map(|group| unsafe { libc::killpg(group as i32, libc::SIGKILL) });
    }
}

//! `framesift ui` and `--report`, in headless Chromium.

use std::time::Duration;

use axum::response::Html;
use framesift_tests::browser::{Browser, Ui, key};
use framesift_tests::footage::{Yard, ffmpeg};
use framesift_tests::labels::{Verdict, found};
use framesift_tests::link::{Profile, Simulator};
use framesift_tests::programs::{ANY_PORT, Agent, Server, signal};
use framesift_tests::skip;
use reqwest::header::{HOST, ORIGIN};
use serde_json::{Value, json};

use crate::{YARD, ball_search};

/// It would run in a page, end a script or a cue, and be a formula in a spreadsheet.
const HOSTILE: &str = "=1+1 <!--<script> <img src=x onerror=\"hacked=1\"> --> &amp;";
const NOTHING_RAN: &str = "globalThis.hacked === undefined && !$('img[src=x]')";

/// The page, in front of the yard's server, with a link between them that counts for itself.
struct Sitting {
    browser: Browser,
    link: Simulator,
    ui: Ui,
    agent: Agent,
    server: Server,
}

impl Sitting {
    async fn begin(profile: Profile) -> Self {
        let agent = Agent::default();
        let serving = async {
            let server = Server::start(&YARD.path("video"), &["--tls"]).await;
            let (link, source) = server.behind(profile).await;
            let ui =
                Ui::start(&agent, &[&source, "--features", "resnet18", "--blind", "--patience", "1"]).await;
            (server, link, ui)
        };
        let (browser, (server, link, ui)) = tokio::join!(Browser::start(), serving);
        browser.open(&ui.address).await;
        browser.until_says("#welcome", "What are you looking for?").await;
        Self { browser, link, ui, agent, server }
    }

    /// The page's total, once it is at rest. It covers all that the link has carried.
    async fn bill(&self) -> u64 {
        self.browser.until("!$('[aria-busy], .going')").await;
        let total =
            self.browser.value("Number($('.total').title.replace(/\\D/g, ''))").await.as_u64().unwrap();
        let carried = self.link.counts().total();
        assert!(
            (carried..=carried * 5 / 4).contains(&total),
            "the page owns up to {total} of {carried} bytes"
        );
        total
    }
}

async fn search(browser: &Browser, budget: &str) {
    browser.click("details:has(#budget) summary").await;
    browser.fill("#budget", budget).await;
    assert_eq!(browser.text("#search-price").await, format!("≤ {budget}"));
    browser.click("#search").await;
}

async fn download_text(browser: &Browser, nth_format: usize, extension: &str) -> String {
    browser.click(&format!("#formats button:nth-child({nth_format})")).await;
    String::from_utf8(browser.download(extension).await).unwrap()
}

async fn assert_quiet(browser: &Browser) {
    assert_eq!(browser.complaints().await, [""; 0]);
    assert_eq!(browser.value("$$('.failure').map((line) => line.textContent).join('')").await, "");
}

/// The share of the timeline's width that has the colour of a hit.
const SHARE_OF_HITS: &str = "{
    const canvas = $('canvas');
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    const copy = new OffscreenCanvas(canvas.width, 1).getContext('2d');
    copy.drawImage(canvas, 0, -1);
    return copy.getImageData(0, 0, canvas.width, 1).data.filter((value, at) => at % 4 === 3 && value).length / canvas.width;
}";

async fn assert_hits_cover(browser: &Browser, share: f64) {
    let drawn = browser.value(SHARE_OF_HITS).await.as_f64().unwrap();
    assert!((drawn - share).abs() < 0.03, "hits cover {drawn} of the timeline, and not {share}");
}

#[tokio::test]
async fn a_user_searches_browses_teaches_and_takes_a_clip_away() {
    let sitting = Sitting::begin(Profile::default()).await;
    let browser = &sitting.browser;
    assert_eq!(sitting.link.counts().connections, 0);
    assert_eq!(browser.value("location.hash").await, "");

    browser.drop_file(&YARD.path("ball.png")).await;
    search(browser, "20 frames").await;
    browser.until_says("#state", "Finished").await;
    assert!(browser.text("#used").await.ends_with("20 of 20 frames"));
    browser.fill("#more-budget", &format!("28 frames{}", key::ENTER)).await;
    browser.until("$('#used').textContent.endsWith('48 of 48 frames') && !$('.going')").await;
    browser.until("$$('.hits .card img').filter((img) => img.naturalWidth).length === 3").await;
    let result: Value = serde_json::from_str(&download_text(browser, 4, "json").await).unwrap();
    Verdict::of(&found(&result, "yard.mp4"), &YARD.events).assert_right(0.9);
    assert_eq!(result["spent"]["bytes"], sitting.bill().await);

    // The events cover 190 of the 600 frames, and 80 of the middle 234.
    assert_hits_cover(browser, 190.0 / 600.0).await;
    browser.value("$('canvas').focus()").await;
    browser.press("+++0++").await;
    assert_hits_cover(browser, 80.0 / 234.0).await;
    browser.drag("canvas", [-480, 0], [480, 0]).await;
    assert_hits_cover(browser, 60.0 / 234.0).await;

    let searched = sitting.bill().await;
    browse_by_keyboard(browser).await;
    teach(&sitting).await;
    assert_eq!(sitting.bill().await, searched, "browsing and teaching are free");
    buy_a_frame_and_a_clip(&sitting).await;
    unsaved_verdicts_outlast_the_next_question(browser).await;
    assert_quiet(browser).await;
}

async fn browse_by_keyboard(browser: &Browser) {
    browser.click(".hits .open").await;
    browser.until_says("#browser-title", "Hit 1 of 3").await;
    let mut trail = vec![browser.text("#browser-title").await];
    for (key, way) in [
        (key::DOWN, "worse"),
        (key::RIGHT, "later"),
        (key::LEFT, "earlier"),
        ("s", "similar"),
        ("a", "back"),
        (key::UP, "better"),
    ] {
        browser.until(&format!("$('.{way} img')")).await;
        let preview = browser.value(&format!("$('.{way} img').src")).await;
        browser.press(key).await;
        browser.until(&format!("$('#stage img')?.src === {preview}")).await;
        trail.push(browser.text("#browser-title").await);
    }
    let [first, second, later, _, similar, ..] = &trail[..] else { unreachable!() };
    assert_eq!(trail.iter().collect::<Vec<_>>(), [first, second, later, second, similar, second, first]);
    assert!(second.contains("Hit 2 of 3") && later > second, "{trail:?}");
    assert!(similar != second && similar.contains("Hit"), "a ball is like a ball: {trail:?}");
}

/// From the best hit's best frame.
async fn teach(Sitting { browser, agent, server, .. }: &Sitting) {
    browser.press("y").await;
    browser.until("$('#stage .verdict.yes') && /99% likely/.test($('#browser-title').textContent)").await;
    browser.press("n").await;
    browser.until("$('#stage .verdict.no') && /· 0% likely/.test($('#browser-title').textContent)").await;
    // The second comes while the first is under way.
    browser
        .value(
            "['n', 'y'].forEach((key) => $('#browser').dispatchEvent(new KeyboardEvent('keydown', { key })))",
        )
        .await;
    browser.until("$('#stage .verdict.yes')").await;
    browser.press(key::ESCAPE).await;

    browser.until("$('#asked img') && !$('dialog[open]')").await;
    let asked = browser.text("#asked").await;
    browser.press("n").await;
    browser.until_says("#taught", "2 answers").await;
    assert_ne!(browser.text("#asked").await, asked);
    browser.fill("#concept-name", &format!("my ball{}", key::ENTER)).await;
    browser.until_says("#saved", "--concept 'my ball'").await;
    browser.click("#teach-undo").await;
    browser.until_says("#taught", "1 answer.").await;
    let concepts = "$$('#concepts button').map((concept) => concept.textContent)";
    for _ in 0..2 {
        browser.click("#save-concept").await;
        browser.until_says("#saved", "There is already a concept").await;
    }
    assert_eq!(browser.value(concepts).await, json!(["draft 1: like ball.png", "my ball"]));
    browser.click("#saved button").await;
    browser.until_says("#saved", "Saved").await;
    assert_eq!(browser.value(concepts).await, json!(["my ball"]));

    let source = server.connect.reveal();
    let training = ["train", &source, "--labels", "none.csv", "--concept", "My ball"];
    agent.run(training).await.assert_error("give --force to replace it");
    let arguments =
        ["search", &source, "--concept", "my ball", "--blind", "--budget", "0frames", "--format", "json"];
    Verdict::of(&found(&agent.run(arguments).await.json(), "yard.mp4"), &YARD.events).assert_right(0.85);
}

async fn unsaved_verdicts_outlast_the_next_question(browser: &Browser) {
    browser.press(key::ESCAPE).await;
    browser.click("#teach-no").await;
    browser.until_says("#draft", "draft 1: like ball.png").await;
    search(browser, "0 frames").await;
    browser.until("!$('.going, [aria-busy]') && $('#taught').textContent.startsWith('Each answer')").await;
    browser.click("#concept-picker summary").await;
    browser.click("#concepts button").await;
    browser.click("#search").await;
    browser.until_says("#taught", "2 answers").await;
    browser.until_says("#draft", "“draft 1: like ball.png”").await;
    assert_eq!(browser.value("$('#concept-name').value").await, "");
    browser.fill("#concept-name", &format!("no ball{}", key::ENTER)).await;
    browser.until_says("#saved", "Saved").await;
    assert_eq!(browser.value("$('#subject').hidden").await, true, "the box names a draft that has gone");
}

async fn buy_a_frame_and_a_clip(sitting: &Sitting) {
    let browser = &sitting.browser;
    let before = sitting.bill().await;
    browser.click(".near-misses .open").await;
    let frames_seen = "$('.timeline header').textContent";
    assert!(browser.value(frames_seen).await.as_str().unwrap().contains("48 frames seen"));
    assert_eq!(browser.value("$$('#browser-actions .price').length").await, 3);
    browser.press("l").await;
    browser.until(&format!("{frames_seen}.includes('49 frames seen')")).await;
    assert!((1..=35_000).contains(&(sitting.bill().await - before)));
    browser.press(key::ESCAPE).await;

    let before = sitting.bill().await;
    browser.click(".hits .clip").await;
    browser.until_says(".offer .price", "kB").await;
    assert_eq!(sitting.bill().await, before);
    browser.click(".offer button").await;
    browser.until_says(".offer button", "Fetch").await;
    let (quoted, price) = (sitting.bill().await, browser.text(".offer .price").await);
    browser.click(".offer button").await;
    browser.until("$('#player video')?.currentTime > 0").await;
    let (paid, price) =
        (sitting.bill().await - quoted, price.trim_matches(['~', ' ', 'k', 'B']).parse::<f64>().unwrap());
    assert!((0.8..1.2).contains(&(paid as f64 / 1000.0 / price)), "{paid} bytes for a price of {price} kB");

    browser.click("#player a").await;
    let folder = sitting.agent.home.path();
    std::fs::write(folder.join("clip.mp4"), browser.download("mp4").await).unwrap();
    let [source, clip] = [YARD.argument("video/yard.mp4"), "clip.mp4".to_owned()].map(|file| {
        ffmpeg(folder, &format!("-i {file} -fps_mode passthrough -f rawvideo -pix_fmt yuv420p -"))
    });
    let frame = source.len() / Yard::FRAMES as usize;
    let holds_an_event = |first: usize| {
        let frames = first as u64..(first + clip.len() / frame) as u64;
        YARD.events
            .iter()
            .any(|event| frames.contains(&event.first_frame.0) && frames.contains(&event.last_frame.0))
    };
    let mut starts = (0..Yard::FRAMES as usize).filter(|first| source[first * frame..].starts_with(&clip));
    assert!(clip.len() < source.len() / 3 && starts.any(holds_an_event), "the clip is no part of the source");

    std::fs::remove_dir_all(folder.join("clips")).unwrap();
    let before = sitting.bill().await;
    browser.click(".offer button").await;
    browser.until_says(".offer button", "Fetch").await;
    assert_eq!(sitting.bill().await, before, "playing has no price");
}

#[tokio::test]
async fn a_search_is_drawn_live_keeps_to_its_pickers_and_survives_stops_and_failures() {
    let sitting =
        Sitting::begin(Profile { round_trip: Duration::from_millis(100), ..Profile::default() }).await;
    let browser = &sitting.browser;
    browser.drop_file(&YARD.path("ball.png")).await;
    search(browser, "lots").await;
    browser.until_says("#ask-failure", "a budget is a number and a unit").await;
    browser.click("details:has(#from) summary").await;
    browser.value("$('#from').focus()").await;
    browser.press("03").await;
    browser.click("#search").await;
    browser.until("$('#from:invalid:focus')").await;
    browser.press(key::ESCAPE).await;
    browser.click("#camera-picker summary").await;
    assert_eq!(sitting.bill().await, 0);
    browser.click("#list:has(.price)").await;
    browser.click("#cameras input").await;
    browser.click("details:has(#from) summary").await;
    browser.fill("#to", "0:40").await;

    browser.click("#choose-region").await;
    browser.click("#buy-backdrop:has(.price)").await;
    browser.until("$('#backdrop').naturalWidth === 192").await;
    let size = browser.value("[$('#easel').clientWidth, $('#easel').clientHeight]").await;
    let [width, height] = [0, 1].map(|side| size[side].as_i64().unwrap() as i32);
    browser.drag("#easel", [-width / 4, -height / 4], [width / 4, height / 4]).await;
    browser.click("#region .primary").await;

    browser.click("details:has(#budget) summary").await;
    browser.fill("#budget", &format!("10 MB{}", key::ENTER)).await;
    assert_eq!(browser.value("document.activeElement.textContent").await, "Budget 10 MB");
    assert_eq!(browser.value("$('#meter').hidden && !$('[aria-busy]')").await, true, "Enter began a search");
    browser.click("#search").await;
    browser.until("$('.going') && /· [1-9]\\d* frames seen/.test($('.timeline header')?.textContent)").await;
    browser.click("#stop").await;
    browser.until_says("#state", "Stopped").await;
    let result: Value = serde_json::from_str(&download_text(browser, 4, "json").await).unwrap();
    let budget = result["spent"]["ledgers"][0]["budget"].as_str().unwrap();
    let charges = sitting.server.json(&format!("/v1/budgets/{budget}/charges")).await;
    assert_eq!(
        [&result["stopped"], &result["videos"][0]["frames"], &charges["charges"][0]["look"]],
        [&json!("interrupted"), &json!(400), &json!("96x64q70@48,32,96,64")]
    );
    assert_quiet(browser).await;

    let Sitting { browser, link, mut ui, .. } = sitting;
    let timeline = browser.text(".timeline header").await;
    drop(link);
    browser.click("#search").await;
    browser.until_says("#search-failure", "the search for \"like ball.png\" failed").await;
    assert_eq!(browser.text(".timeline header").await, timeline);
    assert_eq!(browser.complaints().await, [""; 0]);

    signal(&ui.process, libc::SIGINT);
    assert!(ui.process.wait().await.unwrap().success());
    browser.click("#search").await;
    browser.until_says("#trouble", "framesift ui has ended").await;
}

#[tokio::test]
async fn nobody_else_can_read_or_spend() {
    let Sitting { browser, link, ui, agent, .. } = &Sitting::begin(Profile::default()).await;
    let (origin, token) = ui.origin_and_token();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let listing = || client.post(format!("{origin}/orders")).json(&json!({ "order": "list" }));
    for (request, status) in [
        (listing(), 401),
        (listing().bearer_auth(token.replace(|letter: char| letter.is_ascii_uppercase(), "a")), 401),
        (client.get(format!("{origin}/pictures/1")), 401),
        (client.get(format!("{origin}/clips/a.mp4")), 401),
        (client.get(format!("{origin}/clips/..%2Fstore.sqlite")).bearer_auth(token), 404),
        (listing().bearer_auth(token).header(ORIGIN, "http://127.0.0.1:1"), 403),
        (listing().bearer_auth(token).header(ORIGIN, "null"), 403),
        // As after DNS rebinding.
        (listing().bearer_auth(token).header(HOST, "other.test").header(ORIGIN, "http://other.test"), 403),
    ] {
        let asked = format!("{request:?}");
        assert_eq!(request.send().await.unwrap().status(), status, "{asked}");
    }

    // Another site in the tab that was just the page's. It has even learnt the token.
    let listener = tokio::net::TcpListener::bind(ANY_PORT).await.unwrap();
    let other = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(Html("<body>"))).into_future());
    browser.open(&other).await;
    let tries = format!(
        r#"{{
            const order = {{ method: "POST", body: '{{"order": "list"}}' }};
            const headers = {{ authorization: "Bearer {token}", "content-type": "application/json" }};
            const embed = (tag, src) => new Promise((onload, onerror) =>
                document.body.append(Object.assign(document.createElement(tag), {{ src, onload, onerror }})));
            const outcomes = await Promise.allSettled([
                fetch("{origin}/orders", {{ ...order, headers }}),
                fetch("{origin}/orders", {{ ...order, headers, mode: "no-cors", credentials: "include" }}),
                fetch("{origin}/pictures/1", {{ headers }}),
                embed("img", "{origin}/page/icon.svg"),
            ]);
            await embed("iframe", "{origin}/#{token}");
            return outcomes.map((outcome) => outcome.status);
        }}"#
    );
    assert_eq!(browser.value(&tries).await, json!(["rejected"; 4].to_vec()));
    assert!(browser.complaints().await.iter().any(|line| line.contains("frame-ancestors")));
    assert_eq!(link.counts().connections, 0);

    assert_eq!(listing().bearer_auth(token).header(ORIGIN, origin).send().await.unwrap().status(), 200);
    assert_eq!(link.counts().connections, 1);
    agent
        .run(["ui", &YARD.argument("video"), "--listen", "0.0.0.0:0"])
        .await
        .assert_error("only on loopback");
}

#[tokio::test]
async fn names_stay_text_in_the_page_the_report_csv_and_webvtt() {
    let (folder, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    // With the folder, the video's name has a closing tag.
    let (video, picture) = (format!("{HOSTILE}</script>.mp4"), format!("{HOSTILE}.png"));
    std::fs::create_dir_all(path(&format!("footage/{HOSTILE}<"))).unwrap();
    std::fs::copy(YARD.path("video/yard.mp4"), path(&format!("footage/{video}"))).unwrap();
    std::fs::copy(YARD.path("ball.png"), path(&picture)).unwrap();

    let mut arguments = ball_search(&path("footage"), "--budget 8% --report");
    arguments[3] = path(&picture);
    agent.run([&arguments[..], &[path("report.pdf")]].concat()).await.assert_error("must end in .html");
    let (browser, outcome) =
        tokio::join!(Browser::start(), agent.run([arguments, vec![path("report.html")]].concat()));
    let assert_shown = async || {
        browser.until("$$('.hits .card img').filter((img) => img.naturalWidth).length === 3").await;
        assert_hits_cover(&browser, 190.0 / 600.0).await;
        assert_eq!(browser.value("$('.timeline strong').textContent").await, video);
        assert!(browser.text(".summary").await.contains(&format!("\"like {picture}\"")));
        assert_eq!(browser.value(NOTHING_RAN).await, true);
        assert_quiet(&browser).await;
    };
    browser.open(&format!("file://{}", path("report.html"))).await;
    assert_shown().await;
    let summary = browser.text(".summary").await;
    assert!(outcome.stdout.lines().rev().take(3).all(|line| summary.contains(line)), "{summary} {outcome:?}");
    assert_eq!(browser.value("performance.getEntriesByType('resource').length").await, 0);

    let ui = Ui::start(&agent, &[&path("footage"), "--features", "resnet18", "--blind"]).await;
    browser.open(&ui.address).await;
    browser.until_says("#welcome", "What").await;
    browser.drop_file(path(&picture).as_ref()).await;
    search(&browser, "0 frames").await;
    browser.until_says("#state", "Finished").await;
    assert_shown().await;
    let table = download_text(&browser, 2, "csv").await;
    let row = csv::Reader::from_reader(table.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!([&row[0], &row[1]], [format!("'{video}"), format!("like {picture}")]);

    let cues = json!(download_text(&browser, 3, "vtt").await);
    download_text(&browser, 1, "html").await;
    browser.open("about:blank").await;
    let as_a_player_reads_them = format!(
        "{{
            const track = document.body.appendChild(document.createElement('video')).appendChild(document.createElement('track'));
            track.src = URL.createObjectURL(new Blob([{cues}], {{ type: 'text/vtt' }}));
            track.track.mode = 'hidden';
            await new Promise((onload, onerror) => Object.assign(track, {{ onload, onerror }}));
            return [...track.track.cues].map((cue) => cue.getCueAsHTML().textContent.replace(/ \\(\\d+%\\)$/, ''));
        }}"
    );
    assert_eq!(browser.value(&as_a_player_reads_them).await, json!(vec![format!("like {picture}"); 3]));

    browser.open(&ui.address).await;
    assert_eq!(browser.value(CURVE_AGAINST_BRUTE_FORCE).await, json!([]));
}

/// Returns the columns whose peak or mean is not what looking at every millisecond gives.
const CURVE_AGAINST_BRUTE_FORCE: &str = "{
    const { Curve } = await import('/results/curve.js');
    let seed = 7;
    const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
    const wrong = [];
    for (let round = 0; round < 200; round++) {
        const [heights, corners] = [[], []];
        for (let count = random(40), time = 0; count > 0; count--) {
            const [length, height] = [1 + random(30), random(3) && random(100) / 100];
            corners.push([time, height], [(time += length), height]);
            heights.push(...Array(length).fill(height));
        }
        // Edges fall between corners, where the height is not in doubt.
        const [start, width] = [random(200) - 50.5, 1 + random(60)];
        const { peaks, means } = new Curve(corners).sample({ start, end: start + 20 * width }, 20);
        for (let column = 0; column < 20; column++) {
            const under = Array.from({ length: width + 1 }, (_, at) => heights[start - 0.5 + column * width + at] ?? 0);
            const mean = (under.reduce((sum, height) => sum + height) - (under[0] + under[width]) / 2) / width;
            const error = Math.abs(peaks[column] - Math.max(...under)) + Math.abs(means[column] - mean);
            if (!(error < 1e-5)) wrong.push([round, column]);
        }
    }
    return wrong;
}";

#[tokio::test]
async fn a_ranked_topic_fills_the_same_grid_and_its_subtitles_stay_text() {
    if skip::without_siglip() {
        return;
    }
    let (folder, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    std::fs::copy(YARD.path("video/yard.mp4"), folder.path().join("yard.mp4")).unwrap();
    let said = "Zyxel &lt;img src=x onerror=hacked=1&gt; is here";
    std::fs::write(
        folder.path().join("yard.vtt"),
        format!("WEBVTT\n\n00:09.000 --> 00:11.000\n{said}\n\n00:32.000 --> 00:34.000\n{said}\n"),
    )
    .unwrap();
    let arguments = [folder.path().to_str().unwrap()];
    let (browser, ui) = tokio::join!(Browser::start(), Ui::start(&agent, &arguments));
    browser.open(&ui.address).await;
    browser.click("label:has(#is-ranking)").await;
    browser.fill("#phrase", "Zyxel").await;
    search(&browser, "4 frames").await;
    browser.until_says(".summary", "trusting speech").await;
    assert_eq!(browser.text(".hits .card q").await, "Zyxel <img src=x onerror=hacked=1> is here");
    browser.until("$('.hits .card img')?.naturalWidth").await;
    assert_eq!(browser.text(".hits .card .badge").await, "#1");

    let table = download_text(&browser, 2, "csv").await;
    assert!(table.lines().nth(1).unwrap().ends_with("onerror=hacked=1> is here"), "{table}");
    let best = browser.text(".hits time").await;
    browser.click(".hits .open").await;
    browser.press("n").await;
    browser.until("$('.hits .card:nth-child(2) .verdict.no')").await;
    assert_eq!(browser.text(".hits .card:nth-child(2) time").await, best);
    assert_eq!(browser.value(NOTHING_RAN).await, true);
    assert_quiet(&browser).await;
}

//! How smoothly the page pans and zooms an hour with 30 hits and a fortnight with 10,000.

use std::path::Path;

use framesift_tests::browser::{Browser, Ui};
use framesift_tests::footage::Yard;
use framesift_tests::programs::Agent;

use crate::header;

const ROUNDS: usize = 3;
const FOOTAGE: [(&str, u32, u32); 2] = [("an hour", 1, 30), ("a fortnight", 14 * 24, 10_000)];

pub async fn run(_: &Path) {
    // So that the store has a picture for the cards.
    let (yard, agent) = (Yard::new(&Yard::USUAL_EVENTS), Agent::default());
    agent.run(yard.search(&[&yard.argument("video")], "--blind --budget 1frames")).await;
    let (browser, ui) = (Browser::start().await, Ui::start(&agent, &[&yard.argument("video")]).await);
    browser.open(&ui.address).await;
    browser.until_says("#welcome", "What").await;

    let mut samples: [[Vec<f64>; 3]; 2] = Default::default();
    for _ in 0..ROUNDS {
        for ((_, hours, hits), all) in FOOTAGE.iter().zip(&mut samples) {
            let measured = browser.value(&format!("({MEASURE})({hours}, {hits})")).await;
            for (all, new) in all.iter_mut().zip(serde_json::from_value::<[Vec<f64>; 3]>(measured).unwrap()) {
                all.extend(new);
            }
        }
    }
    assert_eq!(browser.complaints().await, [""; 0]);

    header(&[
        "footage",
        "hits",
        "taking it in",
        "drawing: median",
        "99th percentile",
        "frames a second",
        "late frames",
    ]);
    for ((name, _, hits), [loading, drawing, intervals]) in FOOTAGE.iter().zip(&mut samples) {
        let quantile = |times: &mut Vec<f64>, share: f64| {
            times.sort_by(f64::total_cmp);
            times[(share * times.len() as f64) as usize]
        };
        // Late is half a refresh late, at 60 Hz.
        let (late, count) = (intervals.iter().filter(|interval| **interval > 25.0).count(), intervals.len());
        println!(
            "| {name} | {hits} | {:.0} ms | {:.1} ms | {:.1} ms | {:.1} | {late} of {count} |",
            quantile(loading, 0.5),
            quantile(drawing, 0.5),
            quantile(drawing, 0.99),
            1000.0 * count as f64 / intervals.iter().sum::<f64>(),
        );
    }
}

/// Gives the page a made-up result, and then its timeline a zoom and a pan for every frame: from all of it
/// to ten seconds and back. Returns milliseconds: for taking the result in, for each drawing, and for each frame.
const MEASURE: &str = "async (hours, count) => {
    const [{ findings }, { Findings }] = await Promise.all([import('/page/state.js'), import('/results/findings.js')]);
    const [start, length] = [Date.UTC(2026, 2, 20), hours * 3600e3];
    const lane = {
        source: '', id: `${hours}`, name: 'camera', has_clock: true, extent: { start, end: start + length },
        belief: [], change: [], unseen: [], unrecorded: [], frames: [], hits: [], near_misses: [],
    };
    let seed = 7;
    const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
    for (let hit = 0; hit < count; hit++) {
        const from = Math.round(start + (length / count) * (hit + random() / 2));
        const [to, confidence] = [from + Math.round(2000 + 20000 * random()), 0.5 + random() / 2];
        lane.belief.push([from - 500, 0], [from, confidence], [to, confidence], [to + 500, 0]);
        lane.change.push({ start: from, end: to }, { start: to + 10000, end: to + 15000 });
        lane.unseen.push({ start: to + 10000, end: to + 15000 });
        lane.hits.push({ during: { start: from, end: to }, confidence, frame: lane.frames.length, said: null });
        for (const at of [from + 1000, to + 5000]) {
            lane.frames.push({ at, picture: 1, aspect: 1.5, crop: null, sharp: null, score: 0, probability: 0, verdict: null });
        }
    }
    const show = (lanes) => findings.set(new Findings({ inquiry: 0, question: 'a car', is_ranking: false, lanes, closing: null, asking: [] }));
    const frame = () => new Promise(requestAnimationFrame);
    show([]);
    const began = performance.now();
    show([lane]);
    const loading = [performance.now() - began];
    await new Promise((settled) => setTimeout(settled, 1000));

    const [canvas, drawing, intervals, steps] = [$('canvas'), [], [], 150];
    const { left, width } = canvas.getBoundingClientRect();
    const wheel = (fields) => canvas.dispatchEvent(new WheelEvent('wheel', { clientX: left + width / 2, ...fields }));
    // Copying from the canvas makes the browser finish drawing it.
    const copy = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
    let last = await frame();
    for (let step = 0; step < 2 * steps; step++) {
        let before;
        requestAnimationFrame(() => (before = performance.now()));
        wheel({ ctrlKey: true, deltaY: ((step < steps ? -80 : 80) * Math.log(length / 1e4)) / steps });
        wheel({ deltaX: step % 40 < 20 ? 12 : -12 });
        const now = await frame();
        copy.drawImage(canvas, 0, 0);
        drawing.push(performance.now() - before);
        intervals.push(now - last);
        last = now;
    }
    return [loading, drawing, intervals];
}";

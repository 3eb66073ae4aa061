//! Buys the lists of shots, for a share of the budget. What the store holds is not bought again.

use framesift_proto::{ByteCount, Seconds, Shots};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Archive, Patience, Terms};
use crate::allowance::Allowance;
use crate::footage::Video;
use crate::report::duration;
use crate::store::Store;

/// Lists get no more than this part of the bytes. Each video's takes a request, a fifth of a look at it.
const SHARE_DIVISOR: u64 = 4;
/// A page is asked to fit this much for each second of footage, within these bounds. A shot takes about 4 bytes.
const BYTES_A_SECOND: f64 = 2.0;
const PAGE: [ByteCount; 2] = [ByteCount(200), ByteCount(16_000)];
const AT_ONCE: usize = 8;

/// One list for each video, of the part that is ranked. What could not be had is untracked in it.
pub async fn shots(
    archive: &Archive,
    store: &Store,
    terms: &Terms<'_>,
    patience: Patience,
) -> anyhow::Result<Vec<Shots>> {
    let mut all = store.shots(&archive.videos).await?;
    let allowance = Allowance::new(ByteCount(
        terms.fleet.limit().bytes.map_or(u64::MAX, |bytes| bytes.0 / SHARE_DIVISOR),
    ));
    let mut rest = all.as_mut_slice();
    let of_sites = archive.of_site.iter().map(|own| {
        let held = rest.split_off_mut(..own.len()).unwrap_or_default();
        let mut longest_first: Vec<_> = archive.videos[own.clone()].iter().zip(held).collect();
        longest_first
            .sort_by(|one, other| other.0.timeline.recorded().0.total_cmp(&one.0.timeline.recorded().0));
        let at_once = longest_first.first().map_or(1, |(video, _)| video.site.link.at_once().min(AT_ONCE));
        let each = stream::iter(longest_first)
            .map(|(video, held)| complete(video, held, store, &allowance, patience));
        each.buffer_unordered(at_once).try_collect::<()>()
    });
    terms.halt.run_until_cancelled(try_join_all(of_sites)).await.transpose()?;

    let all: Vec<_> =
        all.iter().zip(&archive.videos).map(|(held, video)| held.during(&video.extent())).collect();
    let uncut = Seconds(
        all.iter().flat_map(|shots| &shots.untracked).map(|it| (it.end - it.start).seconds().0).sum(),
    );
    if uncut.0 >= 1.0 {
        let part = duration(Shots::USUAL_LONGEST.seconds());
        tracing::info!(
            "The shots of {} are not known, so it is ranked in parts of {part}; raise --wait or --budget.",
            duration(uncut)
        );
    }
    Ok(all)
}

async fn complete(
    video: &Video,
    held: &mut Shots,
    store: &Store,
    allowance: &Allowance,
    patience: Patience,
) -> anyhow::Result<()> {
    let mut gaps = held.during(&video.extent()).untracked;
    while let Some(gap) = gaps.pop() {
        let wanted = ByteCount((BYTES_A_SECOND * (gap.end - gap.start).seconds().0) as u64);
        let Some(page) = allowance.reserve(wanted.clamp(PAGE[0], PAGE[1]), PAGE[0]) else { break };
        let until = patience.may_read(video).then_some(patience.until);
        // The ranking can do without, and will meet and report the same failure if it lasts.
        let Ok(bought) = video.site.link.shots(&video.info, &gap, page, until).await else {
            break;
        };
        allowance.settle(page, &bought.to_lean());
        gaps.extend(
            bought.next_ms.filter(|next| *next > gap.start && *next < gap.end).map(|next| next..gap.end),
        );
        *held = held.updated(&gap, &bought);
        store.add_shots(video, &gap, &bought).await?;
    }
    Ok(())
}

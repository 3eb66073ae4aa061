//! ImageNet-VID's annotations: a folder for each video, and in it an XML file for each frame.

use std::path::Path;

use anyhow::{Context, ensure};

use crate::footage::Video;

/// The data set's classes, and the WordNet ids by which its files name them.
#[rustfmt::skip]
const CLASSES: [(&str, &str); 30] = [
    ("airplane", "n02691156"), ("antelope", "n02419796"), ("bear", "n02131653"), ("bicycle", "n02834778"),
    ("bird", "n01503061"), ("bus", "n02924116"), ("car", "n02958343"), ("cattle", "n02402425"),
    ("dog", "n02084071"), ("domestic_cat", "n02121808"), ("elephant", "n02503517"), ("fox", "n02118333"),
    ("giant_panda", "n02510455"), ("hamster", "n02342885"), ("horse", "n02374451"), ("lion", "n02129165"),
    ("lizard", "n01674464"), ("monkey", "n02484322"), ("motorcycle", "n03790512"), ("rabbit", "n02324045"),
    ("red_panda", "n02509815"), ("sheep", "n02411705"), ("snake", "n01726692"), ("squirrel", "n02355227"),
    ("tiger", "n02129604"), ("train", "n04468005"), ("turtle", "n01662784"), ("watercraft", "n04530566"),
    ("whale", "n02062744"), ("zebra", "n02391049"),
];

/// For each video, whether each frame has an object of one of the classes.
pub fn read(folder: &Path, classes: Vec<&str>, videos: &[Video]) -> anyhow::Result<Vec<Vec<bool>>> {
    let ids: Vec<&str> = classes.into_iter().map(wordnet_id).collect::<Result<_, _>>()?;
    let of_video = |video: &Video| {
        let name = Path::new(&video.info.name);
        ensure!(
            name.components().all(|part| matches!(part, std::path::Component::Normal(_))),
            "its name leads out of the folder"
        );
        let mut files: Vec<_> = std::fs::read_dir(folder.join(name))?
            .map(|entry| entry.map(|entry| entry.path()))
            .collect::<Result<_, _>>()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml")));
        // Shorter first, for numbers that are not padded.
        files.sort_by_cached_key(|file| (file.as_os_str().len(), file.clone()));
        ensure!(
            files.len() as u64 == video.frames().0,
            "it has {} and {} annotations",
            video.info.frames,
            files.len()
        );
        files
            .iter()
            .map(|file| {
                shows(file, &ids).with_context(|| file.file_name().unwrap_or_default().display().to_string())
            })
            .collect()
    };
    videos.iter().map(|video| of_video(video).with_context(|| video.info.name.clone())).collect()
}

fn wordnet_id(class: &str) -> anyhow::Result<&'static str> {
    let wanted = class.trim().to_lowercase().replace(' ', "_");
    let found = CLASSES.iter().find(|(name, id)| [*name, *id].contains(&wanted.as_str()));
    found.map(|(_, id)| *id).with_context(|| {
        format!(
            "ImageNet-VID has no class {class:?}; give --classes from {}",
            CLASSES.map(|(name, _)| name).join(", ")
        )
    })
}

fn shows(file: &Path, ids: &[&str]) -> anyhow::Result<bool> {
    let bytes = std::fs::read(file)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let document = roxmltree::Document::parse(&text)?;
    ensure!(document.root_element().has_tag_name("annotation"), "it is not an <annotation>");
    let objects = document.descendants().filter(|node| node.has_tag_name("object"));
    let mut names = objects.flat_map(|object| object.children()).filter(|node| node.has_tag_name("name"));
    Ok(names.any(|name| name.text().is_some_and(|id| ids.contains(&id.trim()))))
}

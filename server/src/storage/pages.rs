//! Every key below a prefix, page by page.
//!
//! S3 allows any key. object_store fails a whole page for one with `//`, `./` or a control character, and tells only
//! which key. So pages shrink until that key is alone, and the listing goes on after it.

use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::{Error as KeyError, Path as Key, PathPart};
use object_store::{Error, ObjectMeta};

/// The most that S3 gives.
const PAGE: usize = 1000;

#[derive(Default)]
pub struct Keys {
    pub objects: Vec<ObjectMeta>,
    /// Each a key, or a folder that ends in `/`.
    pub unusable: Vec<String>,
}

/// Whether it can be listed at all.
pub async fn try_first(store: &AmazonS3, folder: &Key) -> Result<(), Error> {
    let options = PaginatedListOptions { max_keys: Some(1), ..PaginatedListOptions::default() };
    match store.list_paginated(prefix(folder).as_deref(), options).await {
        Err(error) if culprit(&error).is_none() => Err(error),
        _ => Ok(()),
    }
}

pub async fn all(store: &AmazonS3, folder: &Key) -> Result<Keys, Error> {
    let (mut keys, mut size, mut place) = (Keys::default(), PAGE, PaginatedListOptions::default());
    loop {
        let options = PaginatedListOptions { max_keys: Some(size), ..place.clone() };
        match store.list_paginated(prefix(folder).as_deref(), options).await {
            Ok(page) => {
                keys.objects.extend(page.result.objects);
                let page_token = page.page_token.filter(|token| !token.is_empty());
                if page_token.is_none() {
                    return Ok(keys);
                }
                (size, place) = (PAGE.min(2 * size), PaginatedListOptions { page_token, ..place });
            }
            // One that comes again shows a service that cannot go on after a key.
            Err(error) => match culprit(&error).filter(|culprit| keys.unusable.last() != Some(culprit)) {
                None => return Err(error),
                Some(_) if size > 1 => size /= 2,
                Some(culprit) => {
                    let offset = if culprit.ends_with('/') {
                        format!("{culprit}{}", char::MAX)
                    } else {
                        culprit.clone()
                    };
                    place = PaginatedListOptions { offset: Some(offset), ..PaginatedListOptions::default() };
                    keys.unusable.push(culprit);
                }
            },
        }
    }
}

fn prefix(folder: &Key) -> Option<String> {
    (!folder.as_ref().is_empty()).then(|| format!("{folder}/"))
}

/// The key that a page failed for, up to the end of its first unusable part.
fn culprit(error: &Error) -> Option<String> {
    let Error::InvalidPath { source: KeyError::EmptySegment { path } | KeyError::BadSegment { path, .. } } =
        error
    else {
        return None;
    };
    let mut end = 0;
    path.split_inclusive('/').find(|part| {
        end += part.len();
        (*part == "/" && end > 1) || PathPart::parse(part.trim_end_matches('/')).is_err()
    });
    Some(path[..end].to_owned())
}

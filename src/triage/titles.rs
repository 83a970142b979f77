//! Makes the titles of buckets distinct, by adding what tells the bugs apart.

use foldhash::HashMap;

use super::outcome::Bucket;

const LONGEST_ADDITION: usize = 160;

/// `words` has the message or the deciding line of each bucket's example.
pub fn tell_apart(buckets: &mut [Bucket], words: &[Option<String>]) {
    add_where_alike(buckets, |at, _| words[at].clone());
    add_where_alike(buckets, |_, bucket| Some(bucket.signature.split_once(": ")?.1.into()));
    add_where_alike(buckets, |_, bucket| Some(bucket.fingerprint.clone()));
}

fn add_where_alike(buckets: &mut [Bucket], addition: impl Fn(usize, &Bucket) -> Option<String>) {
    let mut by_title = HashMap::<String, Vec<(usize, Option<String>)>>::default();
    for (at, bucket) in buckets.iter().enumerate() {
        let text = addition(at, bucket).map(|text| text.chars().take(LONGEST_ADDITION).collect());
        by_title.entry(bucket.title.clone()).or_default().push((at, text));
    }
    let differ = |alike: &Vec<(usize, Option<String>)>| alike.iter().any(|it| it.1 != alike[0].1);
    for (at, text) in by_title.into_values().filter(differ).flatten() {
        let title = &mut buckets[at].title;
        if let Some(text) = text.filter(|text| !title.contains(text)) {
            title.extend([": ", &text]);
        }
    }
}

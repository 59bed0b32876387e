//! A seeded mutation fuzzer for the parsers' tests. `EVOLVE_FUZZ_CASES` sets how long it runs.

const DEFAULT_CASES: usize = 5000;

/// Texts made from the seeds by cutting, repeating, splicing and inserting awkward characters.
pub fn mutants(seeds: &[impl AsRef<str>]) -> impl Iterator<Item = String> {
    let cases =
        std::env::var("EVOLVE_FUZZ_CASES").map_or(DEFAULT_CASES, |cases| cases.parse().expect("a number"));
    let awkward = Vec::from_iter("\"'`\\{}[]<>()$|&;#=:,/- \t\r\n\0é\u{feff}\u{2028}İ😀".chars());
    let seeds = Vec::from_iter(seeds.iter().map(|seed| Vec::from_iter(seed.as_ref().chars())));
    let mut random = fastrand::Rng::with_seed(1);
    let span = |random: &mut fastrand::Rng, length: usize| {
        let start = random.usize(..=length);
        let longest = 1 << random.u32(..8);
        start..length.min(start + random.usize(..=longest))
    };
    (0..cases).map(move |_| {
        let mut text = seeds[random.usize(..seeds.len())].clone();
        for _ in 0..random.usize(1..6) {
            let (place, donor) = (span(&mut random, text.len()), &seeds[random.usize(..seeds.len())]);
            let filling = match random.u8(..4) {
                0 => Vec::new(),
                1 => text[place.clone()].repeat(random.usize(2..5)),
                2 => donor[span(&mut random, donor.len())].to_vec(),
                _ => vec![awkward[random.usize(..awkward.len())]],
            };
            text.splice(place, filling);
        }
        String::from_iter(text)
    })
}

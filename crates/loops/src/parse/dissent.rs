//! Words that stand against an accepting verdict, though they lack the shape of a verdict themselves.

use super::pattern;
use super::voice::{self, Intro};

/// Whether the lines above an accepting verdict reject the work or a part of it.
pub(super) fn above(lines: &[&str]) -> bool {
    let (mut fenced, mut previous) = (false, "");
    lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty()).any(|line| {
        let intro = Intro { line: std::mem::replace(&mut previous, line), apart: false };
        fenced ^= voice::fence_line(line).is_some();
        let own = |(lead, label): (&str, &str)| {
            let quoted = lead.contains(['>', '"', '“', '`', '~']) || lead.starts_with('+') || intro.quotes(true, false);
            let past = voice::recalls(&format!("{lead}{label}")) || label.contains(" was");
            !quoted && !past && !voice::distances(lead)
        };
        !fenced && (rejections(line).next().is_some_and(own) || is_ruling(line, intro.line) && is_bare_rejection(line))
    })
}

/// Whether the rest of an accepting verdict's line, or the lines under it, take it back.
pub(super) fn below(tail: &str, lines: &[&str]) -> bool {
    let second_thought = pattern!(concat!(
        r"(?i-u)^[->#*_(. ]*(?:(?:but|no|oh|hmm+),? )?(?:wait[,.!:]|wait -|actually(?:,| no)|correction\b|hold on\b|scratch that|",
        r"on (?:a )?(?:second|closer) (?:thought|look|inspection))|",
        r"\bI (?:retract|withdraw|disagree|take (?:that|it|this) back|spoke too soon|was wrong)\b|",
        r"\b(?:chang|revis|revers|downgrad)(?:e|ed|ing) (?:my|the|this) verdict\b|",
        r"\b(?:not|cannot|can't|couldn't|unable to) (?:verify|confirm|accept) (?:this|that|it)(?: claim)?(?:[.,;:]|$)|",
        r"\b(?:this|it) (?:should not|shouldn't|cannot|can't|does not|doesn't) pass(?:[.!]|$)|",
        r"\b(?:the|this) (?:work|item|task) is (?:not (?:done|finished|complete)|incomplete|unfinished)\b"
    ));
    let denied = pattern!(r"(?i-u)(?:\bnot|n't|\bno|\bnever|rather than|instead of)(?: [a-z]+){0,3}[ *_`]*$");
    let labelled = pattern!(r"(?i-u)^[-#*_` ]*(?:[a-z]+ )?verdict[*_` ]*:[*_` ]*");
    let agrees = pattern!(r"(?i-u)^(?:$|(?:pass|passed|ship|continue|approved?|accept(?:ed)?|ok|lgtm)\b)");
    let other_word = |line: &str| {
        let word = labelled.find(line).map(|label| line[label.end()..].trim_start_matches(['✅', ' ', '*']));
        word.is_some_and(|word| !agrees.is_match(word) && !word.contains('<'))
    };
    let rejects = |line: &str| {
        rejections(line)
            .any(|(lead, _)| !denied.is_match(&lead[lead.floor_char_boundary(lead.len().saturating_sub(60))..]))
    };
    // What a CONTINUE says is done or next may well be to fail or to reject something.
    let progress = pattern!(r"(?i-u)\b(?:done|next)[*_]*:").is_match(tail);
    let tail = if progress { pattern!(r"(?i)verdict.*").find(tail).map_or("", |rest| rest.as_str()) } else { tail };
    let dissents = |line: &str| rejects(line) || is_bare_rejection(line) || other_word(line);
    rejects(tail)
        || second_thought.is_match(tail)
        || lines
            .iter()
            .map(|line| line.trim())
            .any(|line| second_thought.is_match(line) || !line.starts_with('>') && dissents(line))
}

macro_rules! rejection {
    () => {
        r"(?:fail(?:ed)?|reject(?:ed)?|improve|blocked|incomplete|needs?[ _-](?:more )?(?:work|changes|fixes|revision|improvement)|changes[ _](?:requested|required|needed)|request[ _]changes|not? (?:a )?(?:pass|passed|approved|ready|done|complete)|do not (?:ship|merge))"
    };
}

/// Each "verdict: rejected", "Overall: FAIL" or "verdict to FAIL" in a line, as the text before it and its label.
fn rejections(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let found = pattern!(concat!(
        r"(?i)(?-u:\b)(?:verdict(?: (?:is|was|to|from|should|must|be|now|therefore|becomes|changed|pass|a))*|",
        r"(?:overall|final|conclusion|decision|recommendation)(?: (?:result|status|assessment|answer|call|grade))?",
        r"[*_ ]*[-:–—|]|(?:this|it) (?:is|should be) a|",
        r"(?:chang|switch|downgrad)[a-z]* (?:this |it |that )?to)[^a-z0-9.<]{0,12}",
        rejection!(),
        r"(?-u:\b)"
    ));
    let format = pattern!(r"^[-–—: ]*<[a-z ]+>(?:$|[;.,`*])");
    // In "a failed payment" and "improve the docstring", the word belongs to the one after it.
    let phrase = |label: &str, rest: &str| {
        !label.to_ascii_lowercase().starts_with("verdict")
            && pattern!(r"(?:failed|rejected|blocked|incomplete|improve)$").is_match(label)
            && pattern!(r"^ [a-z]").is_match(rest)
            && !pattern!(r"(?-u)^ (?:because|since|as|due|for|on|by|to|until|and|attempt|review|work)\b").is_match(rest)
    };
    let meant = found.find_iter(line).filter(move |found| {
        let rest = &line[found.end()..];
        !format.is_match(rest) && !phrase(found.as_str(), rest)
    });
    meant.map(|found| (&line[..found.start()], found.as_str()))
}

/// Whether a line is labelled as a result, or stands under a heading such as "Overall".
fn is_ruling(line: &str, above: &str) -> bool {
    pattern!(r"(?i-u)^[#*_ ]*(?:[a-z]+ )?(?:verdict|overall|conclusion|decision)[*_: ]*$").is_match(above)
        || pattern!(r"(?i-u)^[#*_ ]*(?:result|status|outcome)[*_]*:").is_match(line)
}

/// "**FAIL**" or "Rejected - no tests", but not the count "Failed: 0".
fn is_bare_rejection(line: &str) -> bool {
    pattern!(concat!(
        r"(?i)^[#*_`❌ ]*(?:(?:result|status|outcome)[*_]*:[*_`❌ ]*)?",
        rejection!(),
        r"[*_`]*(?:[.!]|$| ?[-–—] |—|:[*_ ]+[a-z`])"
    ))
    .is_match(line)
        && !pattern!(r"(?i-u):[*_ ]+none\b").is_match(line)
}

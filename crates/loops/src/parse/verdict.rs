//! A critic's verdict. Reading none costs one more critic, while a false pass costs trust, so doubt gives none.

use std::mem::discriminant;

use agentloop_protocol::{limits, text};

use super::voice::{self, Intro, distances, fence_line};
use super::{dissent, encoding, pattern};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail(String),
    Continue(String),
    Improve(String),
    Ship,
}

const EMPHASIS: [char; 3] = ['*', '_', '`'];
const SEPARATORS: [char; 16] = ['-', '‐', '‑', '‒', '–', '—', '―', '−', ':', '：', '.', '。', ',', ';', '!', '→'];

/// The verdict that a message gives. None if it gives none, or two that disagree.
pub fn verdict(message: &str) -> Option<Verdict> {
    let message = encoding::unify(message);
    let message = pattern!(r"(?ms)^ *<!--.*?-->").replace_all(&message, "");
    let lines: Vec<_> = message.lines().collect();
    let claims = claims(&lines);
    let given: Vec<_> = (0..claims.len()).filter(|index| is_given(&claims, *index, &lines)).collect();
    let last = *given.last()?;
    if given.iter().any(|index| discriminant(&claims[*index].kind) != discriminant(&claims[last].kind)) {
        return None;
    }
    if !claims[last].rejects() && is_contested(&claims[last..], &lines) {
        return None;
    }
    // A verdict may be repeated bare at the end, after it was given with its reasons.
    let index = given.iter().rev().copied().find(|index| !claims[*index].words().is_empty()).unwrap_or(last);
    let end = given.iter().find(|next| **next > index).map_or(lines.len(), |next| claims[*next].first);
    let reasons = || text::ends(&reasons(&claims[index], &lines[..end]), limits::MESSAGE_CHARS).into_owned();
    Some(match claims[index].kind {
        Verdict::Fail(_) => Verdict::Fail(reasons()),
        Verdict::Continue(_) => Verdict::Continue(reasons()),
        Verdict::Improve(_) => Verdict::Improve(reasons()),
        ref bare => bare.clone(),
    })
}

/// Whether anything speaks against the first of `claims`, which accepts the work and is the last to be given.
fn is_contested(claims: &[Claim], lines: &[&str]) -> bool {
    let accepted = &claims[0];
    // A later verdict that only seems quoted, or has a condition, may be the critic's last word.
    let overturns = |later: &Claim| {
        let differs = discriminant(&later.kind) != discriminant(&accepted.kind) || is_hedged(later);
        differs && !later.is_echo() && later.is_own()
    };
    // A CONTINUE may list what is left of the plan.
    let left = pattern!(r"(?i-u)^[#*_ ]*(?:not done|not complete|incomplete)[*_]*:");
    let is_left = |line: &str| left.is_match(line) && !line.contains("this item");
    let mut after = lines[accepted.last + 1..].to_vec();
    after.retain(|line| !(matches!(accepted.kind, Verdict::Continue(_)) && is_left(line)));
    claims[1..].iter().any(overturns)
        || dissent::above(&lines[..accepted.first])
        || dissent::below(accepted.tail, &after)
}

/// A place that has the shape of a verdict.
struct Claim<'a> {
    kind: Verdict,
    /// The lines of "VERDICT" and of its word, which differ under a heading.
    first: usize,
    last: usize,
    /// The text before and after it on those lines.
    lead: &'a str,
    tail: &'a str,
    fenced: bool,
    /// Whether the lines above it make it someone else's text.
    quoted: bool,
}

impl Claim<'_> {
    fn rejects(&self) -> bool {
        matches!(self.kind, Verdict::Fail(_) | Verdict::Improve(_))
    }

    /// Whether the text before it on its line leaves it the critic's own: markup, or a whole plain sentence.
    fn is_own(&self) -> bool {
        let (lead, start) = (self.lead, self.lead.trim_start());
        let diff = start.starts_with(['+', '-']) && !start[1..].starts_with([' ', '\t']);
        if diff
            || start.starts_with("//")
            || start.starts_with("- [ ]")
            || lead.contains(['>', '<', '"', '“', '«', '~'])
        {
            return false;
        }
        if !lead.contains(char::is_alphabetic) {
            return !lead.contains(['\'', '‘', '(', '|']);
        }
        let lead = lead.trim_end_matches(EMPHASIS);
        let ended = lead.ends_with(". ") || lead.ends_with("! ") || lead.trim_end().ends_with('。');
        let concludes = lead.ends_with(", so ") || self.rejects() && (lead.ends_with(", ") || lead.ends_with(" so "));
        if lead.matches('`').count() % 2 == 1 || lead.contains(" '") || lead.contains("e.g.") {
            return false;
        }
        if ended && self.rejects() {
            // The sentence is the reason, and is free to report a claim or to name a condition.
            return !voice::recalls(lead) && !lead.rsplit_once(':').is_some_and(|(speaker, _)| distances(speaker));
        }
        (ended || concludes) && !lead.contains(':') && !distances(lead)
    }

    /// The tail without its separator and the emphasis that closes the verdict.
    fn words(&self) -> &str {
        let tail = self.tail.trim_start_matches(EMPHASIS).trim_start();
        let tail = tail.trim_start_matches(SEPARATORS);
        let mut words =
            if tail.trim_start_matches(EMPHASIS).starts_with(' ') { tail.trim_start_matches(EMPHASIS) } else { tail }
                .trim();
        for mark in ["**", "__", "`", "*", "_"] {
            if self.lead.contains(mark) && !self.tail.starts_with(mark) && words.matches(mark).count() % 2 == 1 {
                words = words.strip_suffix(mark).unwrap_or(words).trim_end();
            }
        }
        if words.contains(char::is_alphanumeric) { words } else { "" }
    }

    /// Whether it repeats the format that the critic was given.
    fn is_echo(&self) -> bool {
        let placeholder =
            pattern!(r"^(?i-u:done: *)?(?:<[a-zA-Z ,/]+>|\.\.\.|…)(?:$|[;.`*]| *\(| +(?:or [^<]|if |when ))");
        let choice = pattern!(
            r"^[ *_`,]*(?:(?i-u:(?:or|\||/)[ *_`]*(?:verdict|pass|fail|continue|improve|ship|$))|VERDICT|FAIL|CONTINUE|SHIP)"
        );
        let elided = self.words().is_empty() && self.tail.contains(" ...");
        placeholder.is_match(self.words()) || choice.is_match(self.tail) || elided
    }
}

fn claims<'a>(lines: &[&'a str]) -> Vec<Claim<'a>> {
    let mut claims = vec![];
    // The open fence's marks, and whether it holds someone else's text for an acceptance and for a rejection.
    let mut fence: Option<(&str, [bool; 2])> = None;
    let mut intro = Intro::default();
    let last_words = lines.iter().rposition(|line| !voice::is_polite(line) && fence_line(line).is_none());
    // Whether the fence or the indented block is led into as an exhibit.
    let mut exhibit = false;
    for (index, line) in lines.iter().enumerate() {
        let indented = line.starts_with("    ") || line.starts_with('\t');
        if fence.is_none() && !intro.line.is_empty() && !line.trim().is_empty() {
            let leads_in = !intro.line.trim_end_matches(EMPHASIS).ends_with(['.', '!']);
            exhibit = !intro.announces() && (leads_in || exhibit && indented);
        }
        if let Some((marks, language)) = fence_line(line) {
            let prose = matches!(language, "" | "text" | "txt" | "plain" | "plaintext" | "md" | "markdown");
            fence = match fence {
                None => Some((marks, [false, true].map(|rejection| !prose || intro.quotes(rejection, true)))),
                Some((open, _)) if marks.starts_with(open) && language.is_empty() => None,
                open => open,
            };
        } else if let Some(mut claim) = claim(lines, index) {
            let rejects = claim.rejects();
            claim.fenced = fence.is_some();
            let discussed = exhibit && (claim.fenced || indented) && Some(claim.last) < last_words;
            claim.quoted = fence.is_some_and(|(_, quoted)| quoted[usize::from(rejects)])
                || intro.quotes(rejects, indented)
                || (discussed && !rejects);
            claims.push(claim);
        }
        intro = match line.trim() {
            "" => Intro { apart: true, ..intro },
            line => Intro { line, apart: false },
        };
    }
    claims
}

fn claim<'a>(lines: &[&'a str], first: usize) -> Option<Claim<'a>> {
    let line = lines[first];
    let label = pattern!(concat!(
        r"(?:(?i-u:(?:here is |here's )?(?:(?:my|the) )?(?:(?:final|overall|review|revised|updated|corrected) )?verdict(?: is)?)",
        r"[*_` \t\u{a0}]*(?:[-:：=–—][*_` ]*|$))+"
    ));
    let label = label.find(line)?;
    let decoration = |c: char| !c.is_alphanumeric() && !"\"'“‘«<>~|".contains(c);
    let (mut last, mut rest) = (first, line[label.end()..].trim_start_matches(decoration));
    if rest.is_empty() {
        last = (first + 1..lines.len()).find(|next| !lines[*next].trim_start_matches(decoration).is_empty())?;
        rest = lines[last].trim_start_matches(decoration);
    }
    let (word, tail) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()));
    let kind = match word.to_ascii_lowercase().as_str() {
        "pass" | "passed" => Verdict::Pass,
        "fail" | "failed" => Verdict::Fail(String::new()),
        "continue" => Verdict::Continue(String::new()),
        "improve" => Verdict::Improve(String::new()),
        "ship" => Verdict::Ship,
        _ => return None,
    };
    // Under a heading, "Passed: 3" is a count and "Pass the flag" is prose.
    let prose = last > first && pattern!(r"^(?:[*_`:]* +[0-9a-z]|-[a-z])").is_match(tail);
    (!prose).then_some(Claim { kind, first, last, lead: &line[..label.start()], tail, fenced: false, quoted: false })
}

fn is_given(claims: &[Claim], index: usize, lines: &[&str]) -> bool {
    let claim = &claims[index];
    // `VERDICT: PASS` has no placeholder, so an echo of it shows only in its neighbours.
    let joined = |a: &Claim, b: &Claim| {
        let between = lines.get(a.last + 1..b.first).unwrap_or_default();
        between.iter().all(|line| matches!(line.trim(), "" | "or" | "OR"))
    };
    let above = index.checked_sub(1).map(|above| &claims[above]).filter(|above| above.last + 1 == claim.first);
    let below = claims.get(index + 1).filter(|below| joined(claim, below));
    let accepts = !claim.rejects();
    if claim.quoted
        || !claim.is_own()
        || claim.is_echo()
        || (accepts && above.into_iter().chain(below).any(Claim::is_echo))
    {
        return false;
    }
    let tail = claim.tail.trim_start_matches(|c: char| EMPHASIS.contains(&c) || c.is_whitespace());
    if tail.starts_with(['?', '"', '”', '\'', '~']) {
        return false;
    }
    if !accepts {
        return !pattern!(r"(?i-u)^(?:would|is|was|does|means|if|only|unless|when|seems)\b").is_match(tail);
    }
    let belongs = pattern!(r"(?i-u)^(?:done:|it[.!*]*$)").is_match(tail) || is_harmless(claim);
    let runs_on = tail.starts_with(char::is_alphanumeric) && !belongs;
    let next = lines[claim.last + 1..].iter().map(|line| line.trim()).find(|line| !line.is_empty());
    let next = next.filter(|_| claim.words().is_empty()).unwrap_or_default();
    !runs_on
        && !is_hedged(claim)
        && !pattern!(r"(?i-u)^[-*_(. ]*(?:only if|unless|provided|assuming|would be|is what|is not)\b").is_match(next)
}

/// Whether the words after an accepting verdict make it conditional or take it back.
fn is_hedged(claim: &Claim) -> bool {
    let opening = pattern!(
        r"(?i-u)^[(\[*_ ]*(?:but |though )?(?:only|if|unless|once|when|after|until|provided|providing|assuming|pending|conditional(?:ly)?|except|would|is|was|not|never|no[,.!]|no$|cannot|can't|maybe|ish|partial(?:ly)?|actually|wait)(?:\b|$| )"
    );
    let anywhere = pattern!(
        r"(?i-u)[,;(] *(?:if|unless|provided|assuming|pending|once)\b|\b(?:but only|as long as|so long as|provided that|on condition|subject to|otherwise fail)\b|verdict[*_ ]*:[*_ ]*(?:fail|improve)|\b(?:but|however)\b(?u:.)*\b(?:fails?|failing|must|missing|broken)\b|(?:[,;/|]|\bso) *(?-i:FAIL)\b"
    );
    // What a CONTINUE says is done and next is free to hold conditions.
    let progress = matches!(claim.kind, Verdict::Continue(_)) && pattern!(r"(?i-u)^[*_]*done").is_match(claim.words());
    // "Pass: 3, Fail: 2" is a count, and "done: nothing" completes no item.
    let hollow =
        pattern!(r"(?i-u)^[*_]*: *[0-9]+ *(?:[,;|]|$)|\bdone[*_]*:[*_ ]*(?:nothing|none)(?: yet)? *(?:[;,.]|$)");
    let unfinished = pattern!(
        r"(?i-u)\b(?:done[*_]*:[*_ ]*half of|next[*_]*:[*_ ]*(?:finish|complete|the rest of) (?:this|the current) item)\b"
    );
    (opening.is_match(claim.words()) && !is_harmless(claim))
        || unfinished.is_match(claim.tail)
        || hollow.is_match(claim.tail)
        || (!progress && anywhere.is_match(claim.tail))
}

/// Whether the words after an accepting verdict open like a condition, and only tell how things stand.
fn is_harmless(claim: &Claim) -> bool {
    let remark = pattern!(concat!(
        r"(?i-u)^[(\[*_ ]*(?:(?:only|with) (?:(?:a few|a couple of|a|one|two|some) )?",
        r"(?:minor|small|tiny|trivial|cosmetic|optional|non-blocking|styl[a-z]+|nit[a-z]*)|",
        r"after (?:the|this) [a-z]+,? (?:all |the )*[a-z]+ (?:now )?(?:pass|passes|works))\b"
    ));
    let count = pattern!(r"(?i-u)^only (?:this item|item [0-9]+) is (?:done|complete)\b");
    let demands = pattern!(r"(?i-u)\b(?:required|must|first)\b").is_match(claim.words());
    (remark.is_match(claim.words()) && !demands)
        || (matches!(claim.kind, Verdict::Continue(_)) && count.is_match(claim.words()))
}

/// What goes with a verdict: the rest of its line and the lines after it, and for a bare one the text before it.
fn reasons(claim: &Claim, lines: &[&str]) -> String {
    let mut after = lines.get(claim.last + 1..).unwrap_or_default().to_vec();
    let is_fence = |line: &&str| fence_line(line).is_some();
    if let Some(close) = after.iter().position(is_fence).filter(|_| claim.fenced) {
        after.remove(close);
    }
    while after.pop_if(|line| voice::is_polite(line)).is_some() {}
    let after = after.join("\n");
    let announced = claim.tail.contains(['-', '–', '—', ':']) || pattern!(r"^\s*(?:[-*•]|1[.)]) ").is_match(&after);
    if !claim.words().is_empty() || (announced && !after.is_empty()) {
        return format!("{}\n{after}", claim.words()).trim().to_owned();
    }
    let mut before = lines[..claim.first].to_vec();
    before.pop_if(|line| claim.fenced && is_fence(line));
    before.extend(Some(claim.lead.trim_end_matches(EMPHASIS)).filter(|lead| lead.contains(char::is_alphabetic)));
    format!("{}\n\n{}", before.join("\n").trim(), after.trim()).trim().to_owned()
}

//! Whether an agent says a thing itself, or reports, supposes or denies it.

use super::pattern;

/// Whether text reports, supposes or denies what comes next.
pub(super) fn distances(text: &str) -> bool {
    // What the critic found in the work may hold any of the words below.
    let finding = pattern!(
        r"(?i)(?-u:\b)(?:(?:matches|matched|meets|satisfies|conforms to) the (?:[a-z]+ ){0,2}(?:format|example)|I (?:checked|verified|confirmed) that [^.:]*\. )"
    );
    pattern!(
        r"(?i-u)\b(?:wrote|writes|says?|said|claim(?:s|ed)?|reads|contains?|print(?:s|ed)|ends with|ended with|quot(?:e|es|ed|ing)|example|format|asks|asked|told|would|if|unless|once|cannot|can't|won't|not (?:give|say|write)|(?:previous|last|earlier) (?:critic|review|verdict)|worker's (?:message|words|summary|report))\b"
    )
    .is_match(&finding.replace_all(text, "").replace('’', "'"))
}

/// Whether text speaks of another review.
pub(super) fn recalls(text: &str) -> bool {
    pattern!(r"(?i-u)\b(?:previous|prior|last|earlier|first|old) (?:critic|review|reviewer|verdict|round)\b")
        .is_match(text)
}

/// The last line that says something above a verdict, or above its fence.
#[derive(Clone, Copy, Default)]
pub(super) struct Intro<'a> {
    pub line: &'a str,
    /// Whether a blank line follows it.
    pub apart: bool,
}

impl Intro<'_> {
    /// Whether it makes what follows someone else's text. A rejection may follow a reported claim and its "but".
    /// A `block`, fenced or indented, looks like a quotation already, so a hint is enough for it.
    pub fn quotes(self, rejection: bool, block: bool) -> bool {
        let line = self.line.trim_end_matches(['*', '_', '`']);
        let turns = [". ", ", and ", ", so "].into_iter().chain(rejection.then_some(", but "));
        let clause = turns.fold(line, |line, turn| line.rsplit(turn).next().unwrap_or(line));
        if self.announces() {
            return pattern!(r"(?i-u)\b(?:if|unless|once|would)\b").is_match(clause) || recalls(clause);
        }
        let source = pattern!(
            r"(?i-u)(?:\b(?:message|summary|report|output|log|notes?|lines?|reply|response|words|text|verdict)|(?:^|\bfrom )(?:the )?(?:worker|agent)|\.(?:md|txt|log))[`*]*(?: \([ -(*-~]*\))?(?: was| is)?:$"
        );
        // Alone, these words head a part of the critic's own review.
        let heading =
            pattern!(r"(?i-u)(?:^[#*_ ]*|\bmy )(?:(?:final|review|overall) )?(?:summary|notes?|verdict)[*_]*:$");
        let wrapped = [" a", " not", " say", " says", " give", " be", " with"].iter().any(|word| line.ends_with(word));
        let reports = pattern!(
            r"(?i-u)\b(?:wrote|writes|says|said|claim(?:s|ed)|reads|contains|print(?:s|ed)|end(?:s|ed)? with|quot(?:e|es|ed|ing))(?: (?:this|the following|as follows|(?:in|at) [a-z' ]+))?[:,]$"
        );
        let withholds = pattern!(
            r"(?i)(?-u:\b)(?:if|unless|once|would|told|ask(?:s|ed) (?:me|for|to)|example|format)(?-u:\b)|(?:not|n['’]t) (?:[a-z]+ )?(?:give|say|write|accept|approve|pass)(?-u:\b)"
        );
        let owner =
            pattern!(r"(?i-u)\b(?:worker|agent|critic|its|their|this|following)\b|\.[a-z]|^[a-z*#]+(?: [a-z*]+)?:$");
        let hints = !rejection && (block || withholds.is_match(clause)) && distances(clause);
        let owned = recalls(clause) || (!rejection && (block || owner.is_match(clause)));
        (line.ends_with([':', ',']) && (reports.is_match(clause) || hints))
            || (source.is_match(clause) && !heading.is_match(line) && owned)
            || (wrapped && (!self.apart || distances(clause) || clause.contains(" not")))
    }

    /// Whether it says that the critic's own verdict follows.
    pub fn announces(self) -> bool {
        pattern!(r"(?i-u)(?:^[#*_ ]*|\bmy |\bhere(?: is|'s) the )(?:final |overall )?verdict(?: is)?[*_:]*$")
            .is_match(self.line)
    }
}

/// Whether a line is blank or only takes leave.
pub(super) fn is_polite(line: &str) -> bool {
    pattern!(r"(?i-u)^(?:$|(?:please )?let me know|thanks|thank you|(?:i )?hope |good luck|happy to |feel free)")
        .is_match(line.trim())
}

/// The marks and the language of a line that opens or closes a code fence.
pub(super) fn fence_line(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let language = line.trim_start_matches(['`', '~']);
    let marks = &line[..line.len() - language.len()];
    (marks.len() >= 3 && !language.contains(['`', '~'])).then_some((marks, language.trim()))
}

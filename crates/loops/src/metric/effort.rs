//! Escalation: what workers are told as discards pile up, and when to give up.

use serde::{Deserialize, Serialize};

const REFINE_AT: u32 = 3;
const PIVOT_AT: u32 = 5;
const PIVOTS: u32 = 3;
const REREAD_EVERY: u32 = 10;

/// Since the last keep.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Effort {
    discards: u32,
}

impl Effort {
    pub fn discard(&mut self) {
        self.discards += 1;
    }

    /// The third pivot has had its five tries too.
    pub fn is_exhausted(&self) -> bool {
        self.discards >= PIVOT_AT * (PIVOTS + 1)
    }

    pub fn advice(&self, iteration: u32) -> String {
        let since_pivot = self.discards % PIVOT_AT;
        let advice = [
            (since_pivot >= REFINE_AT, include_str!("../../prompts/metric-refine.md")),
            (since_pivot == 0 && self.discards > 0, include_str!("../../prompts/metric-pivot.md")),
            (iteration.is_multiple_of(REREAD_EVERY), include_str!("../../prompts/metric-reread.md")),
        ];
        advice.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discards_escalate_from_refining_to_pivoting_to_giving_up() {
        let letter = |discards| match (Effort { discards }) {
            effort if effort.is_exhausted() => 'X',
            effort => effort.advice(1).chars().next().unwrap_or('.'),
        };
        assert_eq!((0..=20).map(letter).collect::<String>(), "...RRP..RRP..RRP..RRX");
        assert!(Effort::default().advice(20).contains("Reread") && Effort::default().advice(21).is_empty());
    }
}

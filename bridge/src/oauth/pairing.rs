//! The pairing code: the user's proof, on a public page, that they own this machine.
//!
//! Guesses are counted by client, so that a stranger's cannot spend the user's. A stranger can register again and
//! again, so all guesses together have a limit too. At that limit, the odds of a hit are one in 10^12.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use agentloop_protocol::Millis;

use super::{digest, same};

/// Crockford's Base32, which has no look-alikes. Twelve of these make 60 bits.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const LIFE: Millis = 10 * 60 * 1000;
const GUESSES_A_CLIENT: u32 = 5;
const GUESSES_A_CODE: u32 = 1_000_000;
const COUNTED_CLIENTS: usize = 4_096;

#[derive(Default)]
pub struct Pairing(Mutex<Option<Code>>);

struct Code {
    text: String,
    expires_at: Millis,
    guesses: u32,
    by_client: HashMap<String, u32>,
}

#[derive(Debug, PartialEq)]
pub enum Guess {
    Right,
    /// Also when no code is out, which a stranger need not know.
    Wrong,
    TooMany,
}

impl Pairing {
    /// A new code and its expiry. It replaces the last one.
    pub fn issue(&self, now: Millis) -> (String, Millis) {
        let group = || rand::random::<[u8; 4]>().map(|byte| char::from(ALPHABET[usize::from(byte % 32)]));
        let shown = [(); 3].map(|()| String::from_iter(group())).join("-");
        let code = Code { text: normalise(&shown), expires_at: now + LIFE, guesses: 0, by_client: HashMap::new() };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(code);
        (shown, now + LIFE)
    }

    /// The right guess uses the code up.
    pub fn guess(&self, client_id: &str, given: &str, now: Millis) -> Guess {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(code) = slot.as_mut().filter(|code| now < code.expires_at) else { return Guess::Wrong };
        if code.by_client.len() >= COUNTED_CLIENTS {
            code.by_client.clear();
        }
        let own = code.by_client.entry(digest(client_id)).or_default();
        if *own >= GUESSES_A_CLIENT || code.guesses >= GUESSES_A_CODE {
            return Guess::TooMany;
        }
        *own += 1;
        code.guesses += 1;
        if !same(&code.text, &normalise(given)) {
            return Guess::Wrong;
        }
        *slot = None;
        Guess::Right
    }
}

fn normalise(typed: &str) -> String {
    let symbols = typed.chars().filter(char::is_ascii_alphanumeric).map(|symbol| symbol.to_ascii_uppercase());
    symbols.collect::<String>().replace('O', "0").replace(['I', 'L'], "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_in_its_time_however_it_is_typed() {
        let pairing = Pairing::default();
        assert_eq!(pairing.guess("user", "", 0), Guess::Wrong);
        let (code, expires_at) = pairing.issue(0);
        assert_eq!(pairing.guess("user", &code, expires_at), Guess::Wrong);
        let typed = code.to_lowercase().replace('-', " ").replace('0', "o").replace('1', "l");
        assert_eq!(pairing.guess("user", &typed, expires_at - 1), Guess::Right);
        assert_eq!(pairing.guess("user", &code, 0), Guess::Wrong);
    }

    #[test]
    fn a_flood_of_strangers_neither_grows_nor_locks_the_user_out() {
        let pairing = Pairing::default();
        let (code, _) = pairing.issue(0);
        for stranger in 0..2 * COUNTED_CLIENTS {
            assert_eq!(pairing.guess(&stranger.to_string(), "no", 0), Guess::Wrong);
        }
        assert!(pairing.0.lock().unwrap().as_ref().unwrap().by_client.len() <= COUNTED_CLIENTS);
        assert_eq!(pairing.guess("user", &code, 0), Guess::Right);
    }

    #[test]
    fn all_guesses_together_are_limited_until_the_next_code() {
        let pairing = Pairing::default();
        let (code, _) = pairing.issue(0);
        pairing.0.lock().unwrap().as_mut().unwrap().guesses = GUESSES_A_CODE - 1;
        assert_eq!(pairing.guess("stranger", "no", 0), Guess::Wrong);
        assert_eq!(pairing.guess("user", &code, 0), Guess::TooMany);
        assert_eq!(pairing.guess("user", &pairing.issue(0).0, 0), Guess::Right);
    }
}

//! Text that the user hands over in a file or on standard input.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use agentloop_protocol::{Code, Error, Result, limits};

/// UTF-8, or UTF-16 with a byte order mark.
pub fn text(bytes: &[u8], name: &dyn Display) -> Result<String> {
    agentloop_loops::parse::decode(bytes).map_err(|error| Error { cause: format!("{name}: {}", error.cause), ..error })
}

/// The text of `file`, or of standard input for `-`.
pub fn read(file: &Path) -> Result<String> {
    let most = limits::REQUEST_BYTES as u64;
    let mut bytes = Vec::new();
    let (name, size) = if file == Path::new("-") {
        ("Standard input".to_owned(), std::io::stdin().take(most + 1).read_to_end(&mut bytes))
    } else {
        let size = std::fs::File::open(file).and_then(|file| file.take(most + 1).read_to_end(&mut bytes));
        (file.display().to_string(), size)
    };
    match size {
        Err(error) => Err(Error::invalid(format!("{name} cannot be read: {error}."), "Check the path.")),
        Ok(size) if size as u64 > most => {
            let cause = format!("{name} is over the limit of {} KiB.", limits::TEXT_BYTES >> 10);
            Err(Error::new(Code::Limit, cause, "Shorten it, or split the work into several runs."))
        }
        Ok(_) => text(&bytes, &name),
    }
}

/// An argument's own text, or standard input for `-`.
pub fn argument(given: &str) -> Result<String> {
    if given == "-" { read(Path::new(given)) } else { Ok(given.to_owned()) }
}

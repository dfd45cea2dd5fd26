//! Putting a prompt together. What never changes in a run comes first, where a provider's cache can use it, and every
//! part that could grow is bounded.

use agentloop_protocol::text;

use crate::{Context, Flow, MEMORY};

/// For each of the plan, the guidelines and the project's instructions. The whole text is in a memory file.
const STANDING_BYTES: usize = 96_000;
const STEERING_BYTES: usize = 24_000;
const NOTES_BYTES: usize = 4_000;

pub const GUIDELINES: &str = include_str!("../prompts/guidelines.md");
pub const RESEARCH_GUIDELINES: &str = include_str!("../prompts/guidelines-research.md");
pub const STATE: &str = include_str!("../prompts/state.md");

pub(crate) struct Prompt<'a> {
    cx: &'a dyn Context,
    text: String,
}

impl<'a> Prompt<'a> {
    /// The role's own text, then the project's instructions and the guidelines.
    pub fn new(cx: &'a dyn Context, role: &[&str]) -> Self {
        let brief = cx.brief();
        let check =
            brief.verify.as_ref().map(|command| format!("The daemon runs this itself, and it must exit 0:\n{command}"));
        Self { cx, text: role.join("\n") }
            .section("The project's instructions", &text::head(&brief.instructions, STANDING_BYTES))
            .standing("Guidelines", &brief.guidelines, "GUIDELINES.md")
            .section("The check", &check.unwrap_or_default())
            .section("Protected files, whose changes are undone", &brief.protect.join("\n"))
    }

    /// Nothing, if `body` is blank.
    pub fn section(mut self, title: &str, body: &str) -> Self {
        if !body.trim().is_empty() {
            self.text += &format!("\n# {title}\n\n{}\n", body.trim_end());
        }
        self
    }

    /// A text of the user's that also lies in the memory folder as `file`.
    pub fn standing(self, title: &str, body: &str, file: &str) -> Self {
        let rest =
            if body.len() > STANDING_BYTES { format!("\n\n[The rest is in {MEMORY}/{file}.]") } else { String::new() };
        self.section(title, &format!("{}{rest}", text::head(body, STANDING_BYTES)))
    }

    /// Text that an agent or its code wrote. It cannot close its own frame.
    pub fn evidence(self, title: &str, body: &str) -> Self {
        if body.trim().is_empty() {
            return self;
        }
        self.section(
            title,
            &format!("<evidence>\n{}\n</evidence>", body.trim_end().replace("</evidence", "<\\/evidence")),
        )
    }

    pub fn notes(self) -> Self {
        let Some(file) = &self.cx.brief().state_file else { return self };
        let notes = self.cx.notes();
        self.section(
            "Notes",
            &format!("Before you finish, update {file} with what the next worker needs. Keep it short."),
        )
        .evidence("The notes so far", &text::ends(&notes, NOTES_BYTES))
    }

    /// Ends with what the user has said since the launch: the latest, and each earlier one that still fits.
    pub fn finish(self) -> Flow<String> {
        let mut said = self.cx.steering()?;
        let (all, mut bytes) = (said.len(), 0);
        said.retain(|text| {
            let fits = bytes == 0 || bytes + text.len() <= STEERING_BYTES;
            bytes += if fits { text.len() } else { 0 };
            fits
        });
        if said.len() < all {
            let most = STEERING_BYTES / 1_000;
            self.cx
                .note(format!("Agents get only the latest {most} kB of your messages, so some no longer reach them."));
        }
        said.reverse();
        Ok(self.section("What the user has said since the launch, which overrides the above", &said.join("\n\n")).text)
    }
}

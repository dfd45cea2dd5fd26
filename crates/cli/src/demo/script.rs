//! What the scripted engine does in each session of the demo. Its edits and commands are real; its words are not.

use agentloop_protocol::Role;

pub enum Step {
    Say(&'static str),
    Write(&'static str, &'static str),
    Append(&'static str, &'static str),
    /// In this file, every instance of the first text becomes the second.
    Replace(&'static str, &'static str, &'static str),
    /// A script for `sh`, and its arguments.
    Run(&'static [&'static str]),
    /// As `Run`; unless it prints this, the session ends with a FAIL that says so.
    Expect(&'static [&'static str], &'static str),
    /// A worker's result.
    Done(&'static str),
    /// A supervisor's answer: for each file that is missing, its item and its task.
    Assign(&'static [(&'static str, u32, &'static str)]),
}

use Step::*;

const TEST: Step = Run(&["test.sh"]);

/// The steps of a session. `turn` counts earlier ones in this run, role and item.
pub fn steps(project: &str, role: Role, item: Option<u32>, turn: u64) -> Option<&'static [Step]> {
    match project {
        "slug.sh" => starter(role, item, turn),
        "percent.sh" => goal(role, item),
        _ => SHRINK.get(turn as usize).copied(),
    }
}

/// Each example, by a file that only it has.
pub const PROJECTS: [&str; 3] = ["slug.sh", "percent.sh", "site.css"];

pub const TASK: &str = "Add a usage example to the README";

fn starter(role: Role, item: Option<u32>, turn: u64) -> Option<&'static [Step]> {
    Some(match (role, item, turn) {
        (Role::Worker, Some(1), _) => &[
            Say("I will squeeze everything but letters and digits into single dashes."),
            Replace("slug.sh", "'[:lower:]'\n", "'[:lower:]' |\n  tr -cs 'a-z0-9\\n' '-'\n"),
            Append("test.sh", "check 'Fish & Chips' fish-chips\n"),
            TEST,
            Done("Words are joined with single dashes, with a test."),
        ],
        (Role::Critic, Some(1), _) => &[
            Expect(&["slug.sh", "Fish & Chips"], "fish-chips"),
            Say("VERDICT: CONTINUE - done: words are joined with dashes; next: trim the ends"),
        ],
        // The first try is green and wrong, which only the critic can tell.
        (Role::Worker, Some(2), 0) => &[
            Say("A title that starts with punctuation gets a leading dash. I will strip it."),
            Replace("slug.sh", "'-'\n", "'-' |\n  sed 's/^-//'\n"),
            Append("test.sh", "check '(Draft) Hello' draft-hello\n"),
            TEST,
            Done("Dashes are trimmed, and all tests pass."),
        ],
        (Role::Worker, Some(2), _) => &[
            Say("The critic is right: only the leading dash was stripped."),
            Replace("slug.sh", "'s/^-//'", "'s/^-//; s/-$//'"),
            Append("test.sh", "check '(Draft) Hello, World!' draft-hello-world\n"),
            TEST,
            Done("The trailing dash goes too, and the plan's example is now a test."),
        ],
        (Role::Critic, Some(2), _) => &[
            Say("The tests are green. The guidelines ask me to try the item's own example."),
            Expect(&["slug.sh", "(Draft) Hello, World!"], "draft-hello-world"),
            Say("The example works, and each behaviour has a test.\n\nVERDICT: PASS"),
        ],
        (Role::Worker, None, _) => &[
            Run(&["slug.sh", "Hello"]),
            Append("README.md", "\n## Usage\n\n`sh slug.sh Hello` prints `hello`.\n"),
            Done("The README has a usage example, which I ran."),
        ],
        _ => return None,
    })
}

fn goal(role: Role, item: Option<u32>) -> Option<&'static [Step]> {
    const PASS: Step = Say("The item's example works, and it has cases in tests/.\n\nVERDICT: PASS");
    Some(match (role, item) {
        (Role::Supervisor, _) => &[
            Say("The three formatters share no file, so they can be written at once."),
            Assign(&[
                ("ordinal.sh", 1, "Write ordinal.sh and its cases; mind 11 to 13."),
                ("duration.sh", 2, "Write duration.sh and its cases."),
                ("thousands.sh", 3, "Write thousands.sh and its cases."),
            ]),
        ],
        (Role::Worker, Some(1)) => &[
            Write(
                "ordinal.sh",
                "#!/bin/sh\ncase $1 in\n  *11 | *12 | *13) echo \"$1th\" ;;\n  *1) echo \"$1st\" ;;\n  \
                 *2) echo \"$1nd\" ;;\n  *3) echo \"$1rd\" ;;\n  *) echo \"$1th\" ;;\nesac\n",
            ),
            Write("tests/ordinal.txt", "1 1st\n2 2nd\n3 3rd\n11 11th\n112 112th\n"),
            TEST,
            Done("ordinal.sh handles the teens."),
        ],
        (Role::Worker, Some(2)) => &[
            Write("duration.sh", "#!/bin/sh\nprintf '%d:%02d:%02d\\n' $(($1 / 3600)) $(($1 / 60 % 60)) $(($1 % 60))\n"),
            Write("tests/duration.txt", "59 0:00:59\n3725 1:02:05\n"),
            TEST,
            Done("duration.sh pads minutes and seconds."),
        ],
        (Role::Worker, Some(3)) => &[
            Write(
                "thousands.sh",
                "#!/bin/sh\nrest=$1 groups=\nwhile [ \"$rest\" -ge 1000 ]; do\n  \
                 groups=$(printf ',%03d' $((rest % 1000)))$groups\n  rest=$((rest / 1000))\ndone\necho \"$rest$groups\"\n",
            ),
            Write("tests/thousands.txt", "12 12\n1005 1,005\n1234567 1,234,567\n"),
            TEST,
            Done("thousands.sh groups from the right."),
        ],
        (Role::Critic, Some(1)) => &[Expect(&["ordinal.sh", "112"], "112th"), PASS],
        (Role::Critic, Some(2)) => &[Expect(&["duration.sh", "3725"], "1:02:05"), PASS],
        (Role::Critic, Some(3)) => &[Expect(&["thousands.sh", "1234567"], "1,234,567"), PASS],
        _ => return None,
    })
}

/// The second idea measures worse and the fourth breaks the check, so the daemon discards both.
const SHRINK: &[&[Step]] = &[
    &[
        Replace("site.css", "\n.banner {\n  background: #ffcc00;\n  padding: 24px 24px 24px 24px;\n}\n", ""),
        Done("Drop .banner, which the page does not use."),
    ],
    &[
        Replace("site.css", "8px 8px 8px 8px", "var(--padding)"),
        Append("site.css", "\n:root {\n  --padding: 8px 8px 8px 8px;\n}\n"),
        Done("Share the padding through a variable."),
    ],
    &[
        Replace("site.css", "8px 8px 8px 8px", "8px"),
        Replace("site.css", "0px 0px 16px 0px", "0 0 16px"),
        Done("Use the short forms of margin and padding."),
    ],
    &[Replace("site.css", "\n.closed {\n  color: #990000;\n  padding: 8px;\n}\n", ""), Done("Drop .closed.")],
    &[
        Replace("site.css", "#222222", "#222"),
        Replace("site.css", "#006600", "#060"),
        Replace("site.css", "#990000", "#900"),
        Done("Write colours with three digits."),
    ],
    &[
        Replace("site.css", " {\n  ", "{"),
        Replace("site.css", ";\n  ", ";"),
        Replace("site.css", ";\n}\n", "}"),
        Done("Put each rule on one line."),
    ],
];

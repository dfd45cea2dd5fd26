//! Plans in the shapes that chat models and coding agents give them.

use agentloop_protocol::limits;

use super::plans::shown;
use crate::parse::{goal, plan, report, tick_goal, tick_plan, unread, verdict};

pub(super) const SHAPES: &[(&str, &str)] = &[
    // Numbered headings.
    (
        "# Dark mode\n## Context\nWanted.\n## Changes\n### 1. `a.ts`\nx\n### 2. `b.ts` (new)\ny\n## Verification\n1. Run\n2. Look\n",
        "1. `a.ts`|2. `b.ts` (new)",
    ),
    ("# Plan\n## 1. Model\nx\n## 2. Route\ny\n## 3. Tests\nz\n## Next steps\n- Deploy\n", "1. Model|2. Route|3. Tests"),
    ("## 1. Model\n- a\n- b\n## 2. Route\n- c\n## 3. Tests\nBoth.\n", "1. Model|2. Route|3. Tests"),
    ("### 1️⃣ Model\n- a\n### 2️⃣ Route\n- b\n### ⚠️ Notes\n- c\n", "1️⃣ Model|2️⃣ Route"),
    ("## 1. Overview\n- x\n## 2. Dependencies\nAdd.\n## 3. Rules\ny\n## 4. Risks\n- z\n", "2. Dependencies|3. Rules"),
    ("## 1. Overview\nx\n## 2. Users\n- y\n## 3. Tasks\n- a\n- b\n", "a|b"),
    ("## 1. Goals\nx\n## 2. Implementation\n### 2.1 A\ny\n### 2.2 B\n- z\n", "2.1 A|2.2 B"),
    ("## Problems\n### 1. Slow\n### 2. Big\n## Proposed changes\n### 1. Cache\n### 2. Trim\n", "1. Cache|2. Trim"),
    ("## Options\n### 1. Redis\nx\n### 2. Memory\ny\n## Steps\n1. a\n2. b\n", "a|b"),
    ("Why.\n## Files to modify\n### 1. a.ts\nx\n### 2. b.ts\ny\n## Verification\n- Run\n", "1. a.ts|2. b.ts"),
    ("## Phase 1: A\n#### 1. x\n#### 2. y\n## Phase 2: B\n#### 1. z\n", "Phase 1: A|Phase 2: B"),
    ("## 1. Design\nx\n## 2. Implementation\n- y\n## 3. Analysis\nz\n", "1. Design|2. Implementation|3. Analysis"),
    ("## 1. Changes\n### 1.1 A\n### 1.2 B\n## 2. Tests\nx\n", "1.1 A|1.2 B|2. Tests"),
    ("## Changes\n### 1. A\n### 2. B\n### Tests\nx\n### Notes\ny\n", "1. A|2. B|Tests"),
    ("Compare them.\n## Questions\n- a\n- b\n", "a|b"),
    ("## 404 page\n- a\n## 500 page\n- b\n", "a|b"),
    ("**1. Model**\n- a\n- b\n\n**2. Route**\n- c\n", "1. Model|2. Route"),
    ("1、甲\n2、乙\n", "1、甲|2、乙"),
    ("## 第一步：甲\n- a\n- b\n## 第二步：乙\n- c\n", "第一步：甲|第二步：乙"),
    ("## Implementation\n### Theme\nx\n### Toggle\n- y\n## Files to modify\n- a.ts\n", "Theme|Toggle"),
    ("## Tasks\n### Server\n- a\n- b\n### Page\n- c\n### Blocked\nNone.\n", "a|b|c"),
    ("### Task 1: A\n- [x] a\n### Final task: clean up\n- [ ] b\n", "+Task 1: A|Final task: clean up"),
    // What serves the work does not take its place.
    ("## Steps\n1. a\n2. b\n3. c\n## Testing checklist\n- [ ] Tests pass\n", "a|b|c"),
    ("## Prerequisites\n- [x] Node\n## Steps\n1. a\n2. b\n3. c\n", "a|b|c"),
    ("## Steps\n1. a\n2. b\n## Docs\n- [ ] c\n", "a|b|c"),
    ("## Done\n- [x] a\n## Next steps\n1. b\n", "+a|b"),
    ("## Steps\n1. Add a\n2. Add b\n## Progress\n- [x] a\n- [ ] b\n", "+a|b"),
    ("## Phase 1: A\nx\n## Phase 2: B\ny\n## Testing & Verification\n- [ ] green\n", "Phase 1: A|Phase 2: B"),
    ("## Changes\n### 1. A\nx\n### 2. B\ny\n## Tests\n- [ ] c\n", "1. A|2. B|c"),
    ("## Steps\n1. a\n2. b\n## Verification\n### Step 1: Run\n### Step 2: Look\n", "a|b"),
    ("# Fix login\nTrim the name.\n## Files to modify\n- a.ts\n## Verification\n- [ ] green\n", "Fix login"),
    ("# Release\n## Verification\n- [ ] a\n- [x] b\n", "a|+b"),
    ("## Build\n- [ ] a\n## Verification\n- [ ] b\n", "a|b"),
    ("## Task 1: A\nPrerequisites:\n- [x] merged\n## Task 2: B\n", "Task 1: A|Task 2: B"),
    ("## Step 0: Read\nx\n## Work\n- [ ] a\n- [ ] b\n", "Step 0: Read|a|b"),
    ("## Server\n- a\n## Page\n- b\n## Next steps\n- c\n", "a|b|c"),
    ("## Implementation\n1. a\n## Tests\n- b\n", "a|b"),
    ("## Backend tasks\n- a\n## Frontend\n- b\n## TODO\n- c\n", "a|b|c"),
    ("## Steps\n1. a\n2. b\n## Checklist\n- [ ] Tests pass\n", "a|b|Tests pass"),
    ("## Steps\n### 1. A\n### 2. B\n## Testing\n- x\n### To-dos\n- [ ] Make a\n- [ ] Make b\n", "Make a|Make b"),
    ("## Summary\nx\n## Key Changes\n- a\n- b\n## Test Plan\n- y\n## Assumptions\n- z\n", "a|b"),
    // Work that is told in prose stays whole.
    ("# Cache\n## Implementation\nRewrite it.\n## Testing\n- [ ] Unit tests\n", "Cache"),
    ("# Race\n## Root cause\n- x\n## Fix\nLock it.\n## Critical files\n- a.rs\n", "Race"),
    ("# Cache\n## Approach\nx\n## Existing utilities to reuse\n- y\n", "Cache"),
    ("# Login\n## Model\nAdd it.\n## Route\nReturn:\n- 200\n- 401\n## Tests\nBoth.\n", "Login"),
    ("# Shop\n## About\nIt sells.\n## Features\n- a\n- b\n", "a|b"),
    ("# Review\n## C1. Injection\nx\n## C2. Auth\ny\n## What's good\n- Clean\n- Tested\n", "Review"),
    ("# CSV\n## Current behavior\n- No export\n## Exporter\nAdd it.\n", "CSV"),
    ("# CSV\n## Affected parts\n- Page\n- API\n## Acceptance criteria\n- [ ] It downloads\n", "CSV"),
    ("# v2\n## Stack\n- Node\n## Done when\n- [ ] Users sign up\n", "v2"),
    ("## About\nx\n## Users\ny\n## Features\n- a\n- b\n## Done when\n- [ ] z\n", "a|b"),
    ("## Server\n- a\n## Page\n- b\n## Done when\n- [ ] z\n", "a|b"),
    // Work that is over, or called off.
    ("## In progress\n- a\n## Bugs\n- b\n## Todo\n- c\n## What's already done\n- x\n", "a|b|c"),
    ("- [ ] a\n- [ ] ~~x~~ (not needed)\n  - [ ] y\n- [x] ~~b~~\n- [ ] ~~x~~ c\n", "a|+~~b~~|~~x~~ c"),
    ("- a\n  - [ ] b\n- ~~x~~\n  - [ ] y\n", "b"),
    ("## Phase 1\n- [ ] a\n## Phase 2: B (skipped)\n- [ ] x\n## ~~Phase 3~~\n- [ ] y\n", "a"),
    ("- a\n## Things to avoid\n- x\n## Not needed\n- y\n## Nicht im Umfang\n- z\n", "a"),
    ("- a\n  - [ ] ~~x~~\n- b\n  - [ ] ~~y~~\n", "a|b"),
    ("## Task 1\n- [x] a\n- [ ] ~~x~~\n## Task 2\n", "+Task 1|Task 2"),
    ("- ✅ a\n- ⬜ b\n", "+✅ a|⬜ b"),
    ("- ✅ a\n- ✅ b\n", "✅ a|✅ b"),
    (
        "## Phase 1 (Completed 2026-03-01)\n## Phase 2\n**Status**: Complete\n## Phase 3\n**Status:** Not complete\n",
        "+Phase 1 (Completed 2026-03-01)|+Phase 2|Phase 3",
    ),
    // A stage with no item in it is one.
    ("## Phase 1: A\n- x\n## Phase 2: B\n- [ ] a\n- [x] b\n## Phase 3: C\ny\n", "Phase 1: A|a|+b|Phase 3: C"),
    ("## Phase 1: A\nx\n## Phase 2: B\n### Step 1\n### Step 2\n## Phase 3\n", "Phase 1: A|Step 1|Step 2|Phase 3"),
    ("## 1. A\n- [ ] 1.1 a\n- [ ] 1.2 b\n## 2. B\nx\n", "1.1 a|1.2 b|2. B"),
    ("## Phase 1: A\nx\n### Verification\n- [ ] y\n## Phase 2: B\n- [ ] c\n", "Phase 1: A|c"),
    ("**Step 1: A**\nVerification:\n- x\n**Step 2: B**\ny\n", "Step 1: A|Step 2: B"),
    (
        "## Phase 1: A (done)\nx\n## Phase 2: B ✅\n## ✅ Phase 3\n## Phase 4\n- [ ] a\n",
        "+Phase 1: A (done)|+Phase 2: B ✅|✅ Phase 3|a",
    ),
    ("## Overview\n### Phase 1\nx\n## Tasks\n### Phase 1\n- [ ] a\n", "a"),
    ("- [ ] Make a\n- [ ] Make b\n## 1. A\nx\n## 2. B\ny\n", "Make a|Make b"),
    ("**Phase 1: A**\n- x\n\n**Phase 2: B**\n- [ ] a\n", "Phase 1: A|a"),
    // Asides, and names that only look like one.
    ("# Linter\n## Parser\n- [ ] a\n## Rules\n- [ ] b\n- [ ] c\n", "a|b|c"),
    ("## Tasks\n- [ ] a\n## Rules\n- [ ] No new crates\n", "a"),
    ("## Parser\n- a\n## Rules\n- No new crates\n", "a"),
    ("## Implementation\n1. a\n## Rollback plan\nSteps:\n1. x\n## Edge cases\n- y\n", "a"),
    ("- [ ] a\n## Won’t do\n- [ ] x\n## Future work (not now)\n- [ ] y\n## 🚫 Out of scope for v1\n- [ ] z\n", "a"),
    ("- a\n\n**Nice to have:**\n- x\n## Alternatives considered\n- y\n## Sync (deferred)\n- z\n", "a"),
    ("## Phase 1: A\n- [ ] a\n## Phase 2: Future enhancements\n- [ ] x\n", "a"),
    ("- [ ] a\n## Optional Enhancements\n- [ ] x\n## Follow-ups (separate PR)\n- [ ] y\n", "a"),
    ("## Future dates\n- [ ] a\n## Deferred loading\n- [ ] b\n## Rollback\n- [ ] c\n", "a|b|c"),
    ("Sure! Here's the plan:\n\n1. a\n2. b\n\nWould you like me to:\n- expand a step?\n", "a|b"),
    ("## 1. Auth\nx\n## 2. Notes\ny\n## 3. Search\nz\n", "1. Auth|2. Notes|3. Search"),
    ("## 1. Auth\nx\n## 2. Search\ny\n## 3. Notes\n- z\n", "1. Auth|2. Search"),
    ("## Phase 1: A\n- [ ] a\n## Phase 2 (future, not in this PR)\nBilling.\n", "a"),
    ("## Task 1: Model - DONE\n## Task 2: Filter - completed\n", "+Task 1: Model - DONE|Task 2: Filter - completed"),
    // Boxes do not hide the work that has none.
    (
        "**Step 1: A**\nx\n\n**Step 2: B**\n\n**Step 3: C**\nz\n\n**Checklist:**\n- [ ] tests pass\n- [ ] d\n",
        "Step 1: A|Step 2: B|Step 3: C|tests pass|d",
    ),
    ("Step 1: A\nStep 2: B\n\nChecklist:\n- [ ] tests pass\n", "Step 1: A|Step 2: B|tests pass"),
    ("Step 1: A\nStep 2: B\n\nChecklist:\n- [x] A\n- [ ] B\n", "+A|B"),
    ("**Step 1: A**\nChecklist:\n- [ ] a\n\n**Step 2: B**\nChecklist:\n- [ ] b\n", "a|b"),
    ("# Plan\n1. a\n2. b\n\n## Checklist\n- [ ] tests pass\n- [x] c\n", "a|b|tests pass|+c"),
    ("- a\n- b\n\n## Checklist\n- [ ] c\n", "a|b|c"),
    ("1. a\n2. b\n## Checklist\n- [x] a\n- [ ] b\n", "+a|b"),
    ("## Backend\n1. a\n## Frontend\n1. b\n## Checklist\n- [ ] tests pass\n", "a|b|tests pass"),
    ("## Context\n- x\n## Checklist\n- [ ] a\n", "a"),
    ("1. a\n2. b\n\nBefore merging:\n- [ ] tests pass\n", "a|b|tests pass"),
    ("# Plan\n1. a\n## Before merging\n- [ ] b\n", "a|b"),
    ("## Backend\n- a\n- b\n## Frontend\n- [ ] c\n## Do not touch\n- x\n", "a|b|c"),
    ("## Backend\n- [ ] a\n## Frontend\n- [ ] b\n## Gotchas\n- x\n", "a|b"),
    ("1. [x] a\n2. b\n3. c\n", "+a|b|c"),
    ("- a\n- [ ] b\n- Note: be brief\n", "a|b"),
    ("- [ ] a\n-\u{a0}[\u{a0}]\u{a0}b\n  - [ ] detail\n- \u{a0}[x] c\n*\u{a0}[ ] d\n1.\u{a0}[ ] e\n", "a|b|+c|d|e"),
    // Copied from a chat.
    ("```markdown\n# Plan\n- [ ] a\n- [x] b\n```\n", "a|+b"),
    ("Here is the plan [v2]:\n\n```md\n- [ ] a\n```sh\n- x\n```\n- [ ] b\n```\n\nLet me know!\n", "a|b"),
    ("```\n1. a\n2. b\n```\nWould you like me to:\n- start?\n", "a|b"),
    ("Put this in the README:\n```markdown\n- [ ] x\n- [ ] y\n```\n", "Put this in the README:"),
    ("```md\n- [ ] x\n```\n- [ ] a\n", "a"),
    ("-[ ] a\n-\u{a0}[x] b\n", "a|+b"),
    ("Constraints:\n[ ] x\n[ ] y\n\nTasks:\n[ ] a\n", "a"),
];

#[test]
fn work_is_found_and_asides_are_not() {
    let read = SHAPES.iter().map(|(text, expected)| (text, *expected, shown(plan(text).unwrap())));
    let wrong: Vec<_> = read.filter(|(_, expected, found)| expected != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_goal_keeps_its_boxes_and_loses_no_stage() {
    for (text, expected) in [
        ("A shop.\n## Verification\n- [ ] a\n", "a"),
        ("## Prerequisites\n- [x] Node\n## Steps\n1. a\n2. b\n", "a|b"),
        ("## Phase 1\nx\n## Phase 2\n- [ ] a\n", "Phase 1|a"),
        ("## Parser\n- [ ] a\n## Rules\n- [ ] b\n## Future work\n- [ ] x\n", "a|b"),
    ] {
        assert_eq!(shown(goal(text).unwrap()), expected, "{text}");
    }
    for (text, _) in SHAPES {
        let items = goal(text).unwrap();
        for index in 0..items.len() {
            let Some(ticked) = tick_goal(text.as_bytes(), index) else { continue };
            let after = goal(&String::from_utf8(ticked).unwrap()).unwrap();
            let expected = items.iter().enumerate().map(|(at, item)| (&item.title, item.done || at == index));
            assert!(after.iter().map(|item| (&item.title, item.done)).eq(expected), "{text}");
        }
    }
}

#[test]
fn ticking_leaves_the_boxes_of_other_sections() {
    let text = "```md\n## Phase 1\nx\n## Phase 2\n- [ ] a\n## Won't do\n- [ ] b\n```\n";
    assert_eq!(tick_plan(text.as_bytes(), 0), None);
    assert_eq!(tick_plan(text.as_bytes(), 1).unwrap(), text.replace("[ ] a", "[x] a").as_bytes());
    assert_eq!(tick_plan(b"## Steps\n1. a\n## Testing checklist\n- [ ] b\n", 0), None);
}

#[test]
fn an_item_with_no_box_ticks_none_of_its_neighbours() {
    for text in [
        "Step 1: A\nStep 2: B\n\nChecklist:\n- [ ] c\n",
        "1. a\n2. b\n\nBefore merging:\n- [ ] c\n",
        "## Backend\n- a\n- b\n## Frontend\n- [ ] c\n",
        "1. a\n2. b\n3.\u{a0}[ ] c\n",
    ] {
        let ticked = [0, 1, 2].map(|index| tick_plan(text.as_bytes(), index));
        assert_eq!(ticked, [None, None, Some(text.replace("[ ]", "[x]").into())], "{text}");
    }
}

#[test]
fn open_boxes_that_no_item_holds_are_named() {
    for (text, is_goal, expected) in [
        ("1. a\n## Testing checklist\n- [ ] **b**\n  - [ ] c\n- [x] d\n- [ ]\n", false, "b|c"),
        ("1. a\n## Testing checklist\n- [ ] b\n", true, ""),
        ("- [ ] a\n  - [ ] detail\n\n> - [ ] b\n\n## Notes\n- [ ] c\n### [ ] d\n", false, "b|c|d"),
        ("## Task 1\n- [ ] a\n## Task 2\n## Bonus\n- [ ] b\n", false, "b"),
        ("- [ ] a\n\n```\n- [ ] x\n```\n<!--\n- [ ] y\n-->\n## Success criteria\n### Manual\n- [ ] z\n", true, ""),
        ("- [x] a\n  - [ ] b\n- [ ] c\n", false, "b"),
        ("Fix it.\n## Notes\n- [ ] in the one item's detail\n", false, ""),
    ] {
        assert_eq!(unread(text, is_goal).boxes.join("|"), expected, "{text}");
    }
}

#[test]
fn lists_that_may_be_work_and_are_no_items_are_named() {
    let text = "## Context\n- x\n## Steps\n1. a\n2. b\n## Documentation\n- c\n- d\n## Files\n- y\n## Release\n- e\n";
    assert_eq!(unread(text, false).lists, ["Documentation", "Release"]);
    assert_eq!(unread("## Task 1\n### Server\n- a\n## Task 2\n- b\n", false).lists, [""; 0]);
}

/// Quadratic time on any of these would take minutes.
#[test]
fn the_largest_texts_of_one_shape_are_read() {
    let fill = |piece: &str, share: usize| piece.repeat(limits::TEXT_BYTES / share / piece.len());
    for piece in ["## 1. a\n- [ ] b\n## 2. c\n", "## Changes\n### a\nb\n### c\nd\n", "```md\n", "> - [ ] a\n"] {
        let text = fill(piece, 4);
        drop((plan(&text), unread(&text, true)));
    }
    for title in ["Progress (", "Parser ("] {
        drop(plan(&format!("## {title}{}\n{}", fill("a ", 2), fill("- [ ] a\n", 2))));
    }
    for piece in ["not verdict: fail ", "\nVERDICT: PASS", "\n", "LOOP_RESULT {\"a\":\"\\d\"} "] {
        let text = format!("VERDICT: PASS\n{}", fill(piece, 1));
        drop((verdict(&text), report(&text)));
    }
}

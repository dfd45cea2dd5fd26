use agentloop_protocol::{Code, limits};

use crate::parse::{PlanItem, decode, goal, plan, preamble, tick_goal, tick_plan};

/// The titles, with a `+` before each that is done.
pub(super) fn shown(items: Vec<PlanItem>) -> String {
    let titles = items.iter().map(|item| format!("{}{}", if item.done { "+" } else { "" }, item.title));
    titles.collect::<Vec<_>>().join("|")
}

pub(super) const PLANS: &[(&str, &str)] = &[
    // Task headings come first.
    ("# P\n## Task 1: A\n- [ ] x\n- [x] y\n## Task 2: B\n- [x] z\n## Task 3\n", "Task 1: A|+Task 2: B|Task 3"),
    ("## Step 1\n- a\n- b\n## step 2 - B ##\n", "Step 1|step 2 - B"),
    ("## Phase 1\n### Task 1.1: A\n#### Step 1\n#### Step 2\n### Task 1.2: B\n", "Task 1.1: A|Task 1.2: B"),
    ("# Task 7: Login\n## Step 1: A\n## Step 2: B\n", "Step 1: A|Step 2: B"),
    (
        "### **Task A: One**\n### 🔧 Task T-2: Two\n### [x] Task 3: Three\n",
        "Task A: One|🔧 Task T-2: Two|+Task 3: Three",
    ),
    ("## Tâche 1 : A\n- a\n## 任务2：乙\n## Шаг 3. В\n", "Tâche 1 : A|任务2：乙|Шаг 3. В"),
    ("## Task list\n- [ ] a\n## Steps\n- [ ] b\n## Task A runner\n- [ ] c", "a|b|c"),
    ("Task 1: A\n---\ntext\n\nTask 2: B\n---\n", "Task 1: A|Task 2: B"),
    ("## Task 1: A\n- [ ] **Step 1: x**\n````md\n```\n## Task 9\n```\n````\n## Task 2: B\n", "Task 1: A|Task 2: B"),
    ("## Task 1: A\n## Task 2: B\n## Review\n- [x] Task 1 covers the spec\n", "Task 1: A|Task 2: B"),
    // Then checkboxes.
    ("- [ ] a\n* [x] b\n+ [X] c\n1. [ ] d\n2) [ ] e\n", "a|+b|+c|d|e"),
    ("- [] a\n- [-] b\n- [✓] c\n- [ ]* d\n-\t[ ]\te\n- [ ]\n", "a|b|+c|d|e"),
    ("• [ ] a\n• [x] b\n", "a|+b"),
    ("[ ] a\n[x] b\n", "a|+b"),
    ("    - [ ] a\n    - [ ] b\n", "a|b"),
    ("- [ ] 1. A\n  - [x] 1.1 x\n  - _Requirements: 2_\n- [x] 2. B\n  - [ ] 2.1 y\n", "1. A|+2. B"),
    (
        "## Format\n- **[P]**: parallel\n## Phase 1\n- [x] T1 [P] a\n## Phase 2\n- [ ] T2 b\n## Order\n1. T1\n",
        "+T1 [P] a|T2 b",
    ),
    ("- Server\n  - [ ] a\n  - [x] b\n- Page\n  - [ ] c\n", "a|+b|c"),
    ("1. A\n   - [ ] x\n2. B\n", "A|B"),
    ("- [2027-01-02] met\n- [x](link) y\n- []byte\n- [ ] a\n", "a"),
    ("<details>\n<summary>Open</summary>\n- [ ] a\n- [ ] b\n</details>\n", "a|b"),
    ("### 1. [ ] A\n- why\n### 2. [x] B\n", "A|+B"),
    ("- [ ] Äpfel 🍎\n- [ ] 日本語\n- [ ] שלום\n", "Äpfel 🍎|日本語|שלום"),
    ("# []", "Untitled"),
    ("[] <!---->", "Untitled"),
    // Then phases, steps in prose, the list and the whole text.
    (
        "## Phase 1: A\n- x\n### Success Criteria:\n#### Automated\n- [x] y\n## Phase II: B\n- z\n",
        "+Phase 1: A|Phase II: B",
    ),
    ("**Step 1: A**\n- x\n- y\n\n**Step 2: B**\n- z\n", "Step 1: A|Step 2: B"),
    ("1. a\n   - x\n2. b\n\ntext\n\n- c\n", "a|b|c"),
    ("- [2027-01-02] a\n- [2027-01-03] b\n", "[2027-01-02] a|[2027-01-03] b"),
    ("## Design\n- x\n## Steps\n1. a\n2. b\n## Files\n- y\n", "a|b"),
    ("# Plan\n- a\n## Later\n- b\n", "a|b"),
    ("## Requirements\n- a\n- b\n", "a|b"),
    ("# Add a flag\n\nIt prints less.\n", "Add a flag"),
    ("Fix it\n\n## Constraints\n- x\n- y\n", "Fix it"),
    // Never items.
    ("```\n- [ ] x\n```\n~~~\n## Task 1\n~~~\n<!--\n- [ ] y\n\n## Task 2\n-->\n> - [ ] z\n\n- a <!-- c -->\n", "a"),
    ("---\ntags:\n  - x\n- [ ] y\n---\n- a\n", "a"),
    ("---\n- [ ] a: b\n---\n- [ ] c\n", "a: b|c"),
    (
        "## Context\n- [ ] x\n## Work\n- [ ] a\n## 3. Success criteria (all)\n- [ ] y\n## 📝 Notes & risks\n- [ ] z\n",
        "a",
    ),
    ("## Notes API\n- [ ] a\n## Context menu\n- [ ] b\n## Tasks and notes\n- [ ] c\n", "a|b|c"),
    ("# Context\n- x\n## Tasks\n- a\n", "a"),
    ("**Constraints:**\n- [ ] x\n\nTasks:\n- [ ] a\nNotes:\n- [ ] y\n", "a"),
    ("**Note:** be brief\n- [ ] a\n", "a"),
    ("- [ ] a\n## Notes\n### Step 1 of the old way\n", "a"),
    // Told twice, counted once.
    ("- [] A\n- [] B\n#\n- - [] A\n- 8\n#\n- [] B", "- [] A|8|B"),
    ("- [x] Task 1: A\n- [ ] Task 2: B\n\n## Task 1: Aa\nx\n## Task 2: Bb\ny\n", "+Task 1: Aa|Task 2: Bb"),
    ("- [ ] A\n- [ ] Small\n- [ ] B\n\n## Step 1: A\n## Step 2: B\n", "Step 1: A|Small|Step 2: B"),
    ("- [ ] A\n- [x] B\n\n## 1. A\n- [ ] x\n- [ ] y\n## 2. B\n- [ ] z\n", "A|+B"),
    ("1. A\n2. B\n\n## A\n- x\n## B\n- y\n", "A|B"),
    ("- [ ] A\n- [ ] B\n\n## One\n- [ ] A\n## Two\n- [ ] B\n", "A|B"),
    ("## Server\n- [ ] Test\n- [ ] Doc\n## Page\n- [ ] Test\n- [ ] Doc\n", "Test|Doc|Test|Doc"),
    ("## Docs\n- [ ] a\n## Release\n- [ ] Docs\n- [ ] b\n", "a|Docs|b"),
];

#[test]
fn items_are_found_as_people_write_them() {
    let read = PLANS.iter().map(|(text, expected)| (text, *expected, shown(plan(text).unwrap())));
    let wrong: Vec<_> = read.filter(|(_, expected, found)| expected != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_word_goes_to_an_item_or_to_the_preamble() {
    let text = "---\nid: 1\n---\n# Shop\n\nBe brief.\n\n- [ ] Cart\n  keeps totals\n  - [ ] tax\n    - rounded\n- [ ] Pay\n\n\
                <!-- - [ ] Later -->\n\n## Pay\nBy card.\n## Cart\nIn memory.\n## Notes\n- No new crates\n";
    let items = plan(text).unwrap();
    assert_eq!(items[0].detail, "keeps totals\n- [ ] tax\n  - rounded\n\nIn memory.");
    assert_eq!(items[1].detail, "By card.");
    assert_eq!(preamble(text), "# Shop\n\nBe brief.\n\n## Notes\n- No new crates");
    assert_eq!(plan("Fix it.\nAll of it.").unwrap()[0].detail, "Fix it.\nAll of it.");
    assert_eq!(preamble("Fix it.\nAll of it."), "");
    assert_eq!(plan("## Server\n- [ ] Test\n## Page\n- [ ] Test\n- [ ] b").unwrap()[1].detail, "Part of: Page");
}

#[test]
fn a_long_title_is_cut_and_kept_whole_in_the_detail() {
    let line = "é".repeat(300);
    let item = plan(&format!("- [ ] {line}\n  more")).unwrap().remove(0);
    assert_eq!(item.title, format!("{}…", "é".repeat(100)));
    assert_eq!(item.detail, format!("{line}\n\nmore"));
}

#[test]
fn a_goal_takes_its_checkboxes_first() {
    let text = "## Step 1\n- [ ] a\n- [ ] b\n## Success Criteria\n- [ ] fast\n";
    assert_eq!(shown(goal(text).unwrap()), "a|b");
    assert_eq!(shown(goal("# G\n1. a\n2. b\n## Success criteria\n- [ ] fast").unwrap()), "a|b");
    assert_eq!(tick_goal(text.as_bytes(), 1).unwrap(), text.replace("[ ] b", "[x] b").as_bytes());
}

#[test]
fn ticking_changes_the_boxes_of_one_item() {
    let tick = |text: &str, index| tick_plan(text.as_bytes(), index).map(|file| String::from_utf8(file).unwrap());
    assert_eq!(tick("- [] a[ ]\r\n  - [-] b\n- [ ] c", 0).unwrap(), "- [x] a[ ]\r\n  - [x] b\n- [ ] c");
    let text = "- [ ] Task 1\n- [ ] Task 2\n## Task 1\n- [ ] a\n## Task 2\n- [X] b\n- [ ] c\n```\n- [ ] d\n```";
    assert_eq!(tick(text, 1).unwrap(), text.replace("[ ] Task 2", "[x] Task 2").replace("[ ] c", "[x] c"));
    assert_eq!(tick("- a", 0), None);
    assert_eq!(tick("- [ ] a", 1), None);
}

/// Deep nesting and unmatched emphasis are where Markdown parsers turn quadratic.
#[test]
fn the_largest_texts_of_one_pattern_are_read() {
    let n = limits::TEXT_BYTES / 4;
    for text in ["- ".repeat(n) + "a" + &"\n".repeat(n), "> ".repeat(n) + &"a\n".repeat(n), "*a _".repeat(n)] {
        assert_eq!(plan(&text).unwrap().len(), 1);
    }
}

#[test]
fn bad_plans_are_refused() {
    for empty in ["", " \r\n", "\u{feff}", "<!-- a -->", "---\na: b\n---\n", "- [ ]\n"] {
        assert_eq!(plan(empty).unwrap_err().cause, "The plan is empty.", "{empty:?}");
    }
    assert_eq!(plan(&"- [ ] a\n".repeat(limits::ITEMS)).unwrap().len(), limits::ITEMS);
    assert_eq!(plan(&"- [ ] a\n".repeat(limits::ITEMS + 1)).unwrap_err().code, Code::Limit);
    for bytes in [&b"caf\xe9"[..], b"a\0b\0", b"\xff\xfea"] {
        assert!(decode(bytes).unwrap_err().remedy.contains("UTF-8"));
    }
}

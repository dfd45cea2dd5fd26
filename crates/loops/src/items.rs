//! The items of a plan or a goal: their tries, their questions and their boxes.

use agentloop_protocol::{ItemStatus, ItemView, RunView, text};
use serde::{Deserialize, Serialize};

use crate::parse::{self, PlanItem};
use crate::{Brief, Context, Desk, Flow};

const FEEDBACK_BYTES: usize = 8_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub view: ItemView,
    /// Its place among the brief's items; missing if the loop added it.
    pub source: Option<usize>,
    /// Tries that failed since it was last opened.
    pub failures: u32,
    /// Why the last try failed.
    pub feedback: String,
    /// Its workers' questions, each followed by its answer once there is one.
    pub dialogue: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Items(pub Vec<Item>);

/// An item's number, as agents and users know it.
pub(crate) fn number(index: usize) -> u32 {
    index as u32 + 1
}

impl Item {
    pub fn new(title: &str, source: Option<usize>) -> Self {
        let view = ItemView { title: title.into(), ..ItemView::default() };
        Self { view, source, failures: 0, feedback: String::new(), dialogue: String::new() }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.view.status, ItemStatus::Open | ItemStatus::Active)
    }

    pub fn detail<'a>(&self, brief: &'a Brief) -> Option<&'a str> {
        Some(&brief.items.get(self.source?)?.detail)
    }

    /// Counts a failed try, and says whether that blocked the item.
    pub fn fail(&mut self, why: &str, most: u32) -> bool {
        self.view.tries += 1;
        self.failures += 1;
        self.feedback = text::ends(why, FEEDBACK_BYTES).into_owned();
        let blocked = self.failures >= most;
        if blocked {
            self.view.status = ItemStatus::Blocked;
            self.view.verdict = Some(text::head(why, 500).into_owned());
            // Every step stores every item, and this one may never be tried again.
            self.feedback = text::ends(why, FEEDBACK_BYTES / 8).into_owned();
        }
        blocked
    }

    pub fn close(&mut self, evidence: ItemView) {
        let title = std::mem::take(&mut self.view.title);
        *self = Self { view: ItemView { title, status: ItemStatus::Done, ..evidence }, ..Self::new("", self.source) };
    }

    pub fn await_answer(&mut self, question: &str, shelved: Option<String>) {
        self.view.status = ItemStatus::Asking;
        self.view.checkpoint = shelved;
        add_question(&mut self.dialogue, question);
    }
}

pub(crate) fn add_question(dialogue: &mut String, question: &str) {
    *dialogue = format!("{}Question: {question}\n", text::ends(dialogue, FEEDBACK_BYTES));
}

/// Adds the answer to the last question, and says whether there is one.
pub(crate) fn add_answer(cx: &dyn Context, dialogue: &mut String, item: Option<u32>) -> Flow<bool> {
    let answer = cx.answer(item)?;
    dialogue.extend(answer.iter().map(|answer| format!("The user's answer: {answer}\n")));
    Ok(answer.is_some())
}

impl Items {
    pub fn new(brief: &Brief) -> Self {
        let item = |(index, source): (usize, &PlanItem)| {
            let mut item = Item::new(&source.title, Some(index));
            item.view.status = if source.done { ItemStatus::Done } else { ItemStatus::Open };
            item
        };
        Self(brief.items.iter().enumerate().map(item).collect())
    }

    pub fn open(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|index| self.0[*index].is_open())
    }

    pub fn count(&self, status: ItemStatus) -> usize {
        self.0.iter().filter(|item| item.view.status == status).count()
    }

    /// Whether this run has closed an item, as against finding it ticked.
    pub fn progressed(&self) -> bool {
        self.0.iter().any(|item| item.view.status == ItemStatus::Done && item.view.verdict.is_some())
    }

    /// Opens the items whose questions have been answered.
    pub fn take_answers(&mut self, cx: &dyn Context) -> Flow<()> {
        for (index, item) in self.0.iter_mut().enumerate() {
            if item.view.status == ItemStatus::Asking && add_answer(cx, &mut item.dialogue, Some(number(index)))? {
                item.view.status = ItemStatus::Open;
            }
        }
        Ok(())
    }

    pub fn unblock(&mut self) {
        for item in self.0.iter_mut().filter(|item| item.view.status == ItemStatus::Blocked) {
            item.view = ItemView { title: item.view.title.clone(), tries: item.view.tries, ..ItemView::default() };
            item.failures = 0;
        }
    }

    /// Opens the items that were closed with one of these checkpoints, ahead of any that was under way.
    pub fn reopen_lost(&mut self, lost: &[String]) {
        for ItemView { status, checkpoint, verdict, .. } in self.0.iter_mut().map(|item| &mut item.view) {
            if *status == ItemStatus::Done && checkpoint.take_if(|commit| lost.contains(commit)).is_some() {
                (*status, *verdict) = (ItemStatus::Open, None);
            } else if *status == ItemStatus::Active && !lost.is_empty() {
                *status = ItemStatus::Open;
            }
        }
    }

    /// The numbers of the items in `status`, as ranges: "1-4, 7".
    pub fn numbers(&self, status: ItemStatus) -> String {
        let all: Vec<u32> =
            (0..self.0.len()).filter(|index| self.0[*index].view.status == status).map(number).collect();
        let range = |run: &[u32]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        text::list(&all.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>(), 30)
    }

    /// `tree` with the boxes of `indices` ticked, if the plan is a tracked file. They are ticked on the main desk too.
    pub async fn tick(&self, cx: &dyn Context, tree: String, indices: &[usize], boxes: Boxes) -> Flow<String> {
        let brief = cx.brief();
        // In place the desk may hold more than `tree`, which nobody has judged: a check's litter, or the user's edits.
        let desk = cx.snapshot(Desk::Main).await?;
        let Some(path) = &brief.file else { return Ok(tree) };
        let Some(mut file) = cx.read_file(&desk, path).await? else { return Ok(tree) };
        // In place a worker may have edited the plan, and then positions in it mean nothing.
        let found = parse::decode(&file).and_then(|text| (boxes.parse)(&text)).unwrap_or_default();
        if !found.iter().map(|item| &item.title).eq(brief.items.iter().map(|item| &item.title)) {
            return Ok(tree);
        }
        for source in indices.iter().filter_map(|index| self.0[*index].source) {
            file = (boxes.tick)(&file, source).unwrap_or(file);
        }
        cx.write_file(path, &file).await?;
        let ticked = cx.snapshot(Desk::Main).await?;
        if desk == tree { Ok(ticked) } else { cx.overlay(&tree, &ticked, std::slice::from_ref(path)).await }
    }

    pub fn show(&self, view: &mut RunView) {
        view.items = self.0.iter().map(|item| item.view.clone()).collect();
        let mut summary = format!("{} of {} done", self.count(ItemStatus::Done), text::count(self.0.len(), "item"));
        for status in [ItemStatus::Blocked, ItemStatus::Asking] {
            summary.extend((self.count(status) > 0).then(|| format!(", {} {status}", self.count(status))));
        }
        view.summary = Some(summary + ".");
    }
}

/// How a kind finds and ticks the boxes of its file.
#[derive(Clone, Copy)]
pub(crate) struct Boxes {
    pub parse: fn(&str) -> agentloop_protocol::Result<Vec<PlanItem>>,
    pub tick: fn(&[u8], usize) -> Option<Vec<u8>>,
}

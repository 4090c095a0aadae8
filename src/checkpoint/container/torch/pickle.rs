//! Follows the opcodes of a pickle, within fixed limits, as far as a state dict needs them.

use std::collections::{BTreeMap, HashMap};

use super::cursor::Cursor;
use super::flaw::{Flaw, Parsed, at_most};
use super::globals::Global;
use super::value::{Heap, Value, malformed};
use super::view::View;
use crate::support::limits::{
    NAME_BYTES, PICKLE_MEMO, PICKLE_NESTING, PICKLE_OPCODES, PICKLE_STACK,
};

/// Those that Python has and no state dict needs. Any other byte is damage.
const OTHER_OPCODES: &[u8] =
    b"012BCFILPSTUVdgilop\x81\x82\x83\x84\x8b\x8d\x8e\x8f\x90\x91\x92\x96\x97\x98";

pub fn state_dict(pickle: &[u8]) -> Parsed<BTreeMap<&str, View<'_>>> {
    let (heap, root) = unpickled(pickle)?;
    heap.state_dict(root)
}

/// All that it builds, and the value that it stands for.
pub fn unpickled(pickle: &[u8]) -> Parsed<(Heap<'_>, Value<'_>)> {
    let mut machine = Machine {
        input: Cursor::new(pickle, "pickle"),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: HashMap::new(),
        heap: Heap::default(),
    };
    let root = machine.run()?;
    Ok((machine.heap, root))
}

struct Machine<'a> {
    input: Cursor<'a>,
    stack: Vec<Value<'a>>,
    /// The height of the stack where each unfinished container began.
    marks: Vec<usize>,
    memo: HashMap<u64, Value<'a>>,
    heap: Heap<'a>,
}

impl<'a> Machine<'a> {
    fn run(&mut self) -> Parsed<Value<'a>> {
        let mut opcodes = 0_usize;
        loop {
            match self.input.number(1)? as u8 {
                b'.' => return self.pop(), // STOP
                opcode => self.step(opcode)?,
            }
            opcodes += 1;
            at_most(PICKLE_OPCODES, opcodes)?;
            at_most(PICKLE_STACK, self.stack.len())?;
            at_most(PICKLE_MEMO, self.memo.len())?;
            at_most(PICKLE_NESTING, self.marks.len())?;
        }
    }

    /// The comments give the names that Python's `pickletools` uses.
    fn step(&mut self, opcode: u8) -> Parsed<()> {
        match opcode {
            0x80 => drop(self.input.take(1)?),         // PROTO
            0x95 => drop(self.input.take(8)?),         // FRAME
            b'(' => self.marks.push(self.stack.len()), // MARK
            b'q' => self.memoise(Some(1))?,            // BINPUT
            b'r' => self.memoise(Some(4))?,            // LONG_BINPUT
            0x94 => self.memoise(None)?,               // MEMOIZE
            b'a' => self.fill(Some(1))?,               // APPEND
            b's' => self.fill(Some(2))?,               // SETITEM
            b'e' | b'u' => self.fill(None)?,           // APPENDS, SETITEMS
            b'b' => self.drop_state()?,                // BUILD
            _ => {
                let value = self.value(opcode)?;
                self.stack.push(value);
            }
        }
        Ok(())
    }

    fn value(&mut self, opcode: u8) -> Parsed<Value<'a>> {
        let input = &mut self.input;
        Ok(match opcode {
            b'N' | 0x88 | 0x89 => Value::Other, // NONE, NEWTRUE, NEWFALSE
            b'G' => input.take(8).map(|_| Value::Other)?, // BINFLOAT
            b'K' => Value::Integer(input.number(1)? as i64), // BININT1
            b'M' => Value::Integer(input.number(2)? as i64), // BININT2
            b'J' => signed(input.take(4)?),     // BININT
            0x8a => signed(input.counted(1)?),  // LONG1
            b'X' => Value::Text(text(input.counted(4)?)?), // BINUNICODE
            0x8c => Value::Text(text(input.counted(1)?)?), // SHORT_BINUNICODE
            b'}' => Value::Dict(self.heap.container(Vec::new())), // EMPTY_DICT
            b']' => Value::List(self.heap.container(Vec::new())), // EMPTY_LIST
            b')' => self.tuple(Some(0))?,       // EMPTY_TUPLE
            0x85..=0x87 => self.tuple(Some(usize::from(opcode - 0x84)))?, // TUPLE1 to TUPLE3
            b't' => self.tuple(None)?,          // TUPLE
            b'h' => self.recall(1)?,            // BINGET
            b'j' => self.recall(4)?,            // LONG_BINGET
            // GLOBAL
            b'c' => Value::Global(Global::named(text(input.line()?)?, text(input.line()?)?)?),
            // STACK_GLOBAL
            0x93 => match (self.pop()?, self.pop()?) {
                (Value::Text(name), Value::Text(module)) => {
                    Value::Global(Global::named(module, name)?)
                }
                _ => return Err(malformed("name")),
            },
            // BINPERSID
            b'Q' => self.pop().and_then(|id| self.heap.storage(id))?,
            // REDUCE
            b'R' => {
                let arguments = self.pop()?;
                let function = self.pop()?;
                self.heap.call(function, arguments)?
            }
            _ if OTHER_OPCODES.contains(&opcode) => {
                let cause = format!("its pickle has opcode {opcode:#04x}, which is not followed");
                return Err(Flaw::unread(cause));
            }
            _ => return Err(input.invalid()),
        })
    }

    /// A mark hides all that lies under it.
    fn visible(&self) -> &[Value<'a>] {
        &self.stack[self.marks.last().copied().unwrap_or(0)..]
    }

    fn top(&self) -> Parsed<Value<'a>> {
        self.visible()
            .last()
            .copied()
            .ok_or_else(|| self.input.invalid())
    }

    fn pop(&mut self) -> Parsed<Value<'a>> {
        self.top().inspect(|_| _ = self.stack.pop())
    }

    /// So many values, or else all since the last mark.
    fn pop_items(&mut self, count: Option<usize>) -> Parsed<Vec<Value<'a>>> {
        let from = match count {
            Some(count) => (count <= self.visible().len()).then(|| self.stack.len() - count),
            None => self.marks.pop(),
        };
        let from = from.ok_or_else(|| self.input.invalid())?;
        Ok(self.stack.drain(from..).collect())
    }

    fn tuple(&mut self, count: Option<usize>) -> Parsed<Value<'a>> {
        let items = self.pop_items(count)?;
        Ok(Value::Tuple(self.heap.container(items)))
    }

    fn fill(&mut self, count: Option<usize>) -> Parsed<()> {
        let items = self.pop_items(count)?;
        self.heap.extend(self.top()?, items)
    }

    /// The state of an OrderedDict is its modules' version numbers. A tensor's would move its data.
    fn drop_state(&mut self) -> Parsed<()> {
        match (self.pop()?, self.top()?) {
            (_, Value::Dict(_)) => Ok(()),
            _ => Err(Flaw::unread("its pickle sets the state of an object")),
        }
    }

    /// Under a key of this width, or else under the next one.
    fn memoise(&mut self, width: Option<u64>) -> Parsed<()> {
        let key = width.map_or(Ok(self.memo.len() as u64), |width| self.input.number(width))?;
        self.memo.insert(key, self.top()?);
        Ok(())
    }

    fn recall(&mut self, width: u64) -> Parsed<Value<'a>> {
        let value = self.memo.get(&self.input.number(width)?).copied();
        value.ok_or_else(|| malformed("reference"))
    }
}

/// In two's complement. One that is too long to be a size is of no interest.
fn signed(bytes: &[u8]) -> Value<'static> {
    let sign = -i64::from(bytes.last().is_some_and(|high| *high >= 0x80));
    match bytes.len() {
        0..=8 => Value::Integer(
            bytes
                .iter()
                .rfold(sign, |high, low| high << 8 | i64::from(*low)),
        ),
        _ => Value::Other,
    }
}

fn text(bytes: &[u8]) -> Parsed<&str> {
    at_most(NAME_BYTES, bytes.len())?;
    str::from_utf8(bytes).map_err(|_| malformed("name"))
}

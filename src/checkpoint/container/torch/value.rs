//! What a pickle builds. Containers lie side by side in a `Heap` and values only point at them, so
//! a memo reference copies nothing, and neither depth nor cycles lead to recursion.

use std::collections::BTreeMap;

use safetensors::Dtype;

use super::flaw::{Flaw, Parsed, at_most, quoted};
use super::globals::Global;
use super::view::{Storage, View};
use crate::support::limits::{AXES, PICKLE_TENSORS};

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Integer(i64),
    Text(&'a str),
    /// `None`, a flag or a float: nothing here depends on which.
    Other,
    Global(Global),
    Tuple(usize),
    List(usize),
    /// Its items are keys and values in turn.
    Dict(usize),
    Storage(usize),
    Tensor(usize),
}

#[derive(Default)]
pub struct Heap<'a> {
    containers: Vec<Vec<Value<'a>>>,
    storages: Vec<Storage<'a>>,
    views: Vec<View<'a>>,
}

impl<'a> Heap<'a> {
    pub fn container(&mut self, items: Vec<Value<'a>>) -> usize {
        add(&mut self.containers, items)
    }

    pub fn extend(&mut self, container: Value, items: Vec<Value<'a>>) -> Parsed<()> {
        let index = match container {
            Value::List(index) => index,
            Value::Dict(index) if items.len().is_multiple_of(2) => index,
            _ => return Err(malformed("container")),
        };
        self.containers[index].extend(items);
        Ok(())
    }

    /// What one of the pickle's persistent ids stands for.
    pub fn storage(&mut self, id: Value) -> Parsed<Value<'a>> {
        use Value::{Integer, Text};
        let storage = match *self.tuple(id)? {
            [
                Text("storage"),
                Value::Global(Global::Storage(dtype)),
                Text(key),
                _device,
                Integer(count),
            ] => Storage {
                key,
                dtype,
                elements: natural(count)?,
            },
            _ => return Err(malformed("storage")),
        };
        Ok(Value::Storage(add(&mut self.storages, storage)))
    }

    /// What calling `function` would give.
    pub fn call(&mut self, function: Value, arguments: Value) -> Parsed<Value<'a>> {
        let Value::Global(function) = function else {
            return Err(malformed("call"));
        };
        let view = match (function, self.tuple(arguments)?) {
            (Global::OrderedDict, []) => return Ok(Value::Dict(self.container(Vec::new()))),
            (Global::Parameter, [tensor @ Value::Tensor(_), ..]) => return Ok(*tensor),
            (Global::TensorV2, [place @ .., _needs_gradient, _hooks]) if place.len() == 4 => {
                self.view(place, None)?
            }
            (Global::TensorV3, [place @ .., _, _, Value::Global(Global::Dtype(dtype))]) => {
                self.view(place, Some(*dtype))?
            }
            // One more argument marks a tensor whose values are to be negated or conjugated.
            _ => return Err(Flaw::unread("its pickle builds more than plain tensors")),
        };
        at_most(PICKLE_TENSORS, self.views.len() + 1)?;
        Ok(Value::Tensor(add(&mut self.views, view)))
    }

    /// The tensors of a dictionary that holds nothing else.
    pub fn state_dict(&self, root: Value) -> Parsed<BTreeMap<&'a str, View<'a>>> {
        let not_flat = "it is not a dictionary of named tensors";
        let Value::Dict(index) = root else {
            return Err(Flaw::unread(not_flat));
        };
        let (pairs, _) = self.containers[index].as_chunks();
        at_most(PICKLE_TENSORS, pairs.len())?;
        let named = |pair: &[Value<'a>; 2]| match *pair {
            [Value::Text(name), Value::Tensor(view)] => Ok((name, self.views[view].clone())),
            [Value::Text(name), _] => {
                let cause = format!("{not_flat}: {} is something else", quoted(name));
                Err(Flaw::unread(cause))
            }
            _ => Err(Flaw::unread(not_flat)),
        };
        pairs.iter().map(named).collect()
    }

    /// What a dictionary has under this name.
    pub fn entry(&self, dictionary: Value, name: &str) -> Option<Value<'a>> {
        let Value::Dict(index) = dictionary else {
            return None;
        };
        let (pairs, _) = self.containers[index].as_chunks();
        pairs.iter().find_map(|pair| match *pair {
            [Value::Text(own), value] if own == name => Some(value),
            _ => None,
        })
    }

    pub fn tensor(&self, value: Value) -> Parsed<View<'a>> {
        match value {
            Value::Tensor(view) => Ok(self.views[view].clone()),
            _ => Err(malformed("tensor")),
        }
    }

    fn view(&self, place: &[Value], dtype: Option<Dtype>) -> Parsed<View<'a>> {
        let [
            Value::Storage(storage),
            Value::Integer(offset),
            shape,
            strides,
        ] = *place
        else {
            return Err(malformed("tensor"));
        };
        let shape = self.axes(shape)?;
        let strides = self.axes(strides)?;
        if shape.len() != strides.len() {
            return Err(malformed("tensor"));
        }
        let storage = self.storages[storage];
        Ok(View {
            storage,
            dtype: dtype.unwrap_or(storage.dtype),
            offset: natural(offset)?,
            shape,
            strides,
        })
    }

    fn axes(&self, tuple: Value) -> Parsed<Vec<usize>> {
        let items = self.tuple(tuple)?;
        at_most(AXES, items.len())?;
        let axis = |item: &Value| match item {
            Value::Integer(number) => natural(*number),
            _ => Err(malformed("size")),
        };
        items.iter().map(axis).collect()
    }

    fn tuple(&self, value: Value) -> Parsed<&[Value<'a>]> {
        match value {
            Value::Tuple(index) => Ok(&self.containers[index]),
            _ => Err(malformed("tuple")),
        }
    }
}

fn add<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

fn natural<T: TryFrom<i64>>(number: i64) -> Parsed<T> {
    T::try_from(number).map_err(|_| malformed("size"))
}

pub fn malformed(thing: &str) -> Flaw {
    Flaw::damaged(format!("its pickle has a malformed {thing}"))
}

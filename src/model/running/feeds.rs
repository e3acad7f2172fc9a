//! The value of each input of a run: given, a signature's default, or random.

use std::collections::BTreeMap;

use super::host::Surroundings;
use super::{RunOptions, feed_of};
use crate::base::error::{Error, Result, bail, quoted};
use crate::graph::{BodyId, Output, split_port};
use crate::model::Model;
use crate::model::choice::Ends;
use crate::model::edit::value::{NewValue, rounded_to};
use crate::ops::{Attr, OpKind};
use crate::primitives::Value;
use crate::proto::{self, Dims};
use crate::rewrite::common::find::Finder;
use crate::rewrite::cut::Input;
use crate::run::{self, Request};
use crate::semantics::Trait;
use crate::shapes;
use crate::tensor::{EncodedTensor, Tensor};

/// An input that the user has named.
pub struct Given<'a> {
    name: &'a str,
    /// In the main graph.
    tensor: String,
    typed: Option<&'a Input>,
    value: Option<&'a NewValue>,
}

pub struct Feed {
    /// Its key, or the name that it was given under, or its tensor's.
    pub name: String,
    pub value: Tensor,
    pub is_random: bool,
}

pub struct Feeds(pub BTreeMap<Output, Feed>);

impl Model {
    /// Brings the tensors that are fed or typed to the main graph.
    pub(super) fn given_inputs<'a>(&mut self, ends: &Ends, options: &'a RunOptions) -> Result<Vec<Given<'a>>> {
        let typed = options.inputs.iter().map(|input| (input.tensor(), Some(input), None));
        let fed = options.feeds.iter().map(|(name, value)| (&**name, None, Some(value)));
        let mut given = Vec::new();
        for (name, typed, value) in typed.chain(fed) {
            let is_key = |key: &Option<String>| key.as_deref() == Some(name);
            let place = ends
                .inputs
                .iter()
                .position(|end| is_key(&end.key))
                .or_else(|| Some(ends.aliases.iter().find(|end| is_key(&end.key))?.tensor));
            let tensor = match place {
                Some(place) => ends.inputs[place].tensor.tensor().to_owned(),
                None => self
                    .bring_to_main(ends.signature.as_deref(), &[name])
                    .map_err(|error| error.context("an input"))?
                    .remove(0),
            };
            given.push(Given { name, tensor, typed, value });
        }
        Ok(given)
    }
}

/// What is known of one input before it has a value.
#[derive(Default)]
struct Wish<'a> {
    name: String,
    typed: Option<&'a Input>,
    value: Option<NewValue>,
}

impl Feeds {
    pub(super) fn plan(
        model: &Model,
        finder: &Finder,
        ends: &Ends,
        given: Vec<Given>,
        request: &Request,
    ) -> Result<Self> {
        let (main, mut wishes) = (&model.graph.main, BTreeMap::<Output, Wish>::new());
        for Given { name, tensor, typed, value } in given {
            let wish = wishes.entry(finder.tensor(&tensor)?.1).or_default();
            // A signature may have two keys for one tensor.
            let is_repeat =
                matches!((&wish.value, value), (Some(NewValue::Tensor(a)), Some(NewValue::Tensor(b))) if a == b);
            if wish.value.is_some() && value.is_some() && !is_repeat {
                bail!("the input {} is fed twice, under one name or two", quoted(name));
            }
            *wish = Wish {
                name: name.to_owned(),
                typed: typed.or(wish.typed),
                value: value.cloned().or(wish.value.take()),
            };
        }

        let paths = Vec::from_iter(Surroundings::of(model).asset_paths().map(|(tensor, _)| tensor));
        let is_needed = run::needed(main, &request.fetches, &request.targets, &|tensor| {
            wishes.contains_key(&tensor) || paths.contains(&tensor)
        });
        let keys = BTreeMap::from_iter(
            ends.inputs.iter().filter_map(|end| Some((split_port(end.tensor.tensor()), end.key.as_ref()?))),
        );
        let defaults = ends.signature.as_ref().map(|key| &model.meta.signatures[key].defaults);
        for (id, node) in main.iter().filter(|(id, _)| is_needed[id.index()]) {
            let key = keys.get(&(&*node.name, 0)).copied();
            let default = key.and_then(|key| defaults?.get(key)).map(decode).transpose()?;
            if default.is_some() || node.has(Trait::Placeholder) || node.kind() == OpKind::Arg {
                wishes.insert(
                    id.output(0),
                    Wish { name: key.unwrap_or(&node.name).clone(), typed: None, value: default.map(NewValue::Tensor) },
                );
            }
        }
        let inferred = std::cell::LazyCell::new(|| shapes::infer(&model.graph));
        let feed = |(tensor, wish): (Output, Wish)| {
            let node = &main[tensor.node];
            let declared = if node.has(Trait::Placeholder) {
                shapes::declared(node, model.graph.producer())?.swap_remove(0).dims
            } else if wish.value.is_none() {
                inferred.of(BodyId::MAIN, tensor).dims.clone()
            } else {
                None
            };
            let value = wish
                .to_tensor(main.dtype(tensor).base(), declared)
                .map_err(|error| error.context(format!("input {}", quoted(&wish.name))))?;
            Ok((tensor, Feed { is_random: wish.value.is_none(), name: wish.name, value }))
        };
        wishes.into_iter().map(feed).collect::<Result<_>>().map(Self)
    }

    pub fn has(&self, tensor: Output) -> bool {
        self.0.contains_key(&tensor)
    }

    pub fn values(&self) -> impl Iterator<Item = (Output, Value)> {
        self.0.iter().map(|(&tensor, feed)| feed_of(tensor, &feed.value))
    }

    pub fn random(&self) -> Vec<(String, Tensor)> {
        self.0.values().filter(|feed| feed.is_random).map(|feed| (feed.name.clone(), feed.value.clone())).collect()
    }
}

fn decode(tensor: &proto::TensorProto) -> Result<Tensor> {
    EncodedTensor::of_attr(&Attr::of("value", proto::Value::Tensor(tensor.clone().into())))
        .expect("it is a tensor")?
        .decode()
}

impl Wish<'_> {
    fn to_tensor(&self, dtype: proto::DataType, declared: Dims) -> Result<Tensor> {
        if let Some(other) = self.typed.and_then(Input::dtype).filter(|&other| other != dtype) {
            bail!("it is {}, and cannot be fed as {}", dtype.name(), other.name());
        }
        let dims = self.typed.and_then(Input::shape).unwrap_or(declared);
        let smallest = Vec::from_iter(dims.iter().flatten().map(|&size| if size < 0 { 1 } else { size }));
        match &self.value {
            // One number fills an input with open sizes too.
            Some(value @ NewValue::Text(_)) => value
                .to_tensor(dtype, &dims)
                .or_else(|error| value.to_tensor(dtype, &Some(smallest)).map_err(|_| error)),
            // As a session of TensorFlow's does, since NumPy's floats are float64 unless told otherwise.
            Some(NewValue::Tensor(tensor)) => NewValue::Tensor(rounded_to(tensor, dtype)?).to_tensor(dtype, &dims),
            None => {
                run::random_tensor(&self.name, dtype, &smallest).and_then(|value| value.to_tensor()).map_err(Error::new)
            }
        }
    }
}

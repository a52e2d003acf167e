//! Matching a call's named inputs to an endpoint's.

use crate::info::shape_text;
use crate::{Error, ErrorKind, Result};
use itertools::{Itertools, izip};
use smallvec::{SmallVec, smallvec};
use std::fmt;
use tfuse_tensor::TensorView;
use tfuse_tf::{Fallback, Port};

pub struct Arguments<'p, 'a> {
    ports: &'p [Port],
    views: SmallVec<[Option<TensorView<'a>>; 4]>,
}

impl<'p, 'a> Arguments<'p, 'a> {
    pub fn new(ports: &'p [Port]) -> Self {
        Self { ports, views: smallvec![None; ports.len()] }
    }

    pub fn set(&mut self, name: &str, view: TensorView<'a>) -> Result<()> {
        let position = position(self.ports, name)?;
        let (wanted, given) = (self.ports[position].dtype, view.dtype());
        if given != wanted {
            return Err(invalid(format_args!("input '{name}': expected {wanted}, not {given}")));
        }
        match self.views[position].replace(view) {
            Some(_) => Err(invalid(format_args!("input '{name}' is given twice"))),
            None => Ok(()),
        }
    }

    /// Fills in defaults, and fails if anything else is missing.
    pub fn complete(&mut self) -> Result<()> {
        let mut missing = Vec::new();
        for (port, view) in izip!(self.ports, &mut self.views).filter(|(_, view)| view.is_none()) {
            match &port.fallback {
                Some(Fallback::Value(value)) => *view = Some(TensorView::Owned(value.clone())),
                Some(Fallback::Unfed) => {}
                None => missing.push(format!("'{}' ({}{})", port.name, port.dtype, shape_text(port.shape.as_deref()))),
            }
        }
        match &missing[..] {
            [] if self.ports.iter().all(|port| port.fallback.is_none()) => Ok(()),
            [] => self.check_twins(),
            [only] => Err(invalid(format_args!("missing input {only}"))),
            _ => Err(invalid(format_args!("missing inputs {}", missing.join(", ")))),
        }
    }

    /// Two keys of a signature may name one tensor, which can have only one value.
    fn check_twins(&self) -> Result<()> {
        let mut optional = self.given().filter(|(port, _)| port.fallback.is_some()).collect_vec();
        optional.sort_by_key(|(port, _)| port.source());
        for ((a, a_view), (b, b_view)) in optional.into_iter().tuple_windows() {
            if a.source() == b.source() && a_view.to_tensor() != b_view.to_tensor() {
                return Err(invalid(format_args!("inputs '{}' and '{}' are one tensor, but differ", a.name, b.name)));
            }
        }
        Ok(())
    }

    /// One for each of the endpoint's inputs. `None` leaves it to the graph.
    pub fn views(&self) -> &[Option<TensorView<'a>>] {
        &self.views
    }

    fn given(&self) -> impl Iterator<Item = (&Port, &TensorView<'a>)> {
        izip!(self.ports, &self.views).filter_map(|(port, view)| Some((port, view.as_ref()?)))
    }

    /// Adds to a call's error its likely cause: inputs whose shapes are not the declared ones, or batches that differ.
    pub fn explain(&self, error: Error) -> Error {
        let notes = self.given().filter_map(|(port, view)| {
            let (declared, given) = (port.shape.as_deref()?, view.shape());
            let fits = declared.len() == given.len()
                && izip!(declared, given).all(|(declared, size)| declared.is_none_or(|declared| declared == *size));
            let declared = shape_text(Some(declared));
            (!fits).then(|| format!("input '{}' has shape {given:?}, but the signature has {declared}; ", port.name))
        });
        let mut notes = notes.collect_vec();
        if notes.is_empty() && error.kind() == ErrorKind::InvalidInput {
            notes.extend(self.unequal_rows());
        }
        Error::new(error.kind(), format_args!("{}{error}", notes.concat()))
    }

    fn unequal_rows(&self) -> Option<String> {
        let has_rows = |port: &Port| matches!(port.shape.as_deref(), Some([None, ..]));
        let rows = self.given().filter(|(port, _)| has_rows(port)).map(|(port, view)| (&port.name, view.shape()[0]));
        let ((a, some), (b, other)) = rows.tuple_windows().find(|((_, some), (_, other))| some != other)?;
        Some(format!("input '{a}' has {some} rows, and '{b}' has {other}; "))
    }
}

/// Where the input of this name is among ports that are sorted by name.
pub fn position(ports: &[Port], name: &str) -> Result<usize> {
    let by_name = ports.binary_search_by_key(&name, |port| &port.name).ok();
    by_name.or_else(|| ports.iter().position(|port| port.is_tensor(name))).ok_or_else(|| {
        let known = quoted(ports.iter().map(|port| port.name.as_str()));
        invalid(format_args!("there is no input '{name}'; the inputs are {known}"))
    })
}

pub fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let list = names.map(|name| format!("'{name}'")).join(", ");
    if list.is_empty() { "none".to_owned() } else { list }
}

fn invalid(message: fmt::Arguments) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

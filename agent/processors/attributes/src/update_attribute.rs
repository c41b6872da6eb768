use std::borrow::Cow;

use weir_api::Subject;
use weir_api::prelude::*;

/// Sets and deletes attributes.
///
/// Every expression sees the item as it arrived, so one new value cannot build on another, and two attributes can be
/// swapped. With `Store State`, each value is also kept for the next item, where `${getStateValue('name')}` reads it:
/// `${getStateValue('count'):plus(1)}` counts. The state is stored together with the item, so the two always agree
/// after a crash.
///
/// `uuid` cannot be changed or deleted. NiFi's advanced rules are not supported, and a flow that has them is refused.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The attributes were changed.")]
#[route(failure, "An expression failed for this item, which is unchanged.", only = cpp)]
#[route(set_state_fail, "Never taken: storing the state cannot fail by itself.", name = "set state fail", role = failure)]
#[inert(
    "Cache Value Lookup Cache Size",
    "values are not interned",
    alias = "canonical-value-lookup-cache-size",
    unless = "100"
)]
pub struct UpdateAttribute {
    /// Deletes each attribute whose whole name matches. One that the item came with stays deleted even if it is also set here.
    #[property(name = "Delete Attributes Expression", only = java)]
    delete: Option<Expr<Regex>>,
    /// Whether the values are kept for the next item.
    #[property(default = "Do not store state", only = java)]
    store_state: StoreState,
    /// What `getStateValue` gives before the first item. Required with `Store State`, though it may be empty.
    #[property(name = "Stateful Variables Initial Value", only = java)]
    initial_value: Option<String>,
    /// An attribute to set, and its value.
    #[property(dynamic)]
    updates: Dynamic<Expr>,
    state: Option<State>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum StoreState {
    /// Each item stands alone.
    #[choice(name = "Do not store state", alias = "false")]
    No,
    /// The values are kept in the agent's store.
    #[choice(name = "Store state locally", alias = "true")]
    Locally,
}

impl Build for UpdateAttribute {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        match (self.store_state, &self.initial_value) {
            (StoreState::No, _) => setup.remove_route(Self::SET_STATE_FAIL),
            (StoreState::Locally, Some(_)) => self.state = Some(setup.state()),
            (StoreState::Locally, None) => {
                return Err(Error::property(
                    "Stateful Variables Initial Value",
                    "storing state needs an initial value",
                ));
            }
        }
        Ok(Task::transform(self))
    }
}

impl Transform for UpdateAttribute {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let input = item.clone();
        // Whatever can fail comes before the state changes.
        let deleted = self.names_to_delete(&input)?;
        self.update(&input, item)?;
        deleted.into_iter().for_each(|name| item.remove(name));
        Ok(Self::SUCCESS)
    }
}

impl UpdateAttribute {
    fn names_to_delete<'a>(&self, input: &'a Item) -> Result<Vec<&'a str>> {
        let mut names = Vec::new();
        if let Some(pattern) = &self.delete {
            let pattern = pattern.get(input)?;
            for (name, _) in input.attributes() {
                names.extend(pattern.matches(name)?.then_some(name));
            }
        }
        Ok(names)
    }

    fn update(&self, input: &Item, item: &mut Item) -> Result<()> {
        let Some(state) = &self.state else {
            for (name, value) in &self.updates {
                item.set(name, evaluate(name, value, input)?);
            }
            return Ok(());
        };
        let mut before = WithState { item: input, values: Attributes::new() };
        for (name, _) in &self.updates {
            let stored = state.get::<String>(name)?;
            before.values.set(name, stored.as_ref().or(self.initial_value.as_ref()).map_or("", String::as_str));
        }
        let values = self.updates.iter().map(|(name, value)| Ok((name, evaluate(name, value, &before)?)));
        for (name, value) in values.collect::<Result<Vec<_>>>()? {
            state.set(name, &*value);
            item.set(name, value);
        }
        Ok(())
    }
}

fn evaluate<'a>(name: &str, value: &'a Expr, subject: &'a dyn Subject) -> Result<Cow<'a, str>> {
    value.text(subject).map_err(|error| error.context(format_args!("cannot set `{name}`")))
}

struct WithState<'a> {
    item: &'a Item,
    values: Attributes,
}

impl Subject for WithState<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        self.item.attribute(name)
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.item.for_each_attribute(visit);
    }

    fn state(&self, name: &str) -> Option<Cow<'_, str>> {
        self.values.get(name).map(Cow::from)
    }
}

mod criteria;
mod rules;

use std::borrow::Cow;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::Expression;

use self::criteria::Criteria;
use self::rules::Rules;

/// Sets and deletes attributes.
///
/// Every expression sees the item as it arrived, so one new value cannot build on another, and two attributes can be
/// swapped. With `Store State`, each value is also kept for the next item, where `${getStateValue('name')}` reads it:
/// `${getStateValue('count'):plus(1)}` counts. The state is stored together with the item, so the two always agree
/// after a crash.
///
/// `uuid` cannot be changed or deleted.
///
/// `Advanced Rules` holds what NiFi's Advanced dialog saves:
///
/// ```xml
/// <criteria>
///   <flowFilePolicy>USE_ORIGINAL</flowFilePolicy>
///   <rules>
///     <name>hot</name>
///     <conditions><expression>${celsius:gt(90)}</expression></conditions>
///     <actions><attribute>level</attribute><value>alarm</value></actions>
///   </rules>
/// </criteria>
/// ```
///
/// A rule matches if all its conditions are `true`. Its actions then join the dynamic properties, and replace those of
/// the same name; one for `Delete Attributes Expression` replaces that property. With `USE_ORIGINAL` all matching rules
/// act on the item, and later ones win. With `USE_CLONE`, the default, the first acts on the item and each other one on
/// a copy. Conditions can read the state, and actions are kept in it.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The attributes were changed.")]
#[route(failure, "An expression failed for this item, which is unchanged.", only = cpp)]
#[route(set_state_fail, "Never taken: storing the state cannot fail by itself.", name = "set state fail", role = failure)]
#[writes("UpdateAttribute.matchedRule", "The name of the last advanced rule that acted on the item.")]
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
    /// Updates that depend on conditions, as XML.
    #[property]
    advanced_rules: Option<Criteria>,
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
        match self.advanced_rules.take().filter(|criteria| !criteria.rules.is_empty()) {
            None => Ok(Task::transform(self)),
            Some(criteria) => Ok(Task::splitter(Rules::new(self, criteria, setup.scope())?)),
        }
    }
}

impl Transform for UpdateAttribute {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let input = item.snapshot();
        if let Some(state) = &self.state {
            let values = self.values_from_state(&input)?;
            values.iter().for_each(|(name, value)| item.set(name, value));
            delete(self.delete.as_ref(), &input, item)?;
            // Whatever can fail comes before the state changes.
            values.iter().for_each(|(name, value)| state.set(name, value));
        } else {
            for (name, value) in &self.updates {
                match value.constant() {
                    Some(text) => item.set(name, text),
                    None => item.set(name, evaluate(name, value.expression(), &input)?),
                }
            }
            delete(self.delete.as_ref(), &input, item)?;
        }
        Ok(Self::SUCCESS)
    }
}

impl UpdateAttribute {
    /// The item, and the stored values with these names if there is a state.
    fn with_state<'a>(&self, item: &'a Item, names: impl Iterator<Item = &'a String>) -> Result<WithState<'a>> {
        let mut values = Attributes::new();
        if let Some(state) = &self.state {
            for name in names {
                let stored = state.get::<String>(name)?;
                values.set(name, stored.as_ref().or(self.initial_value.as_ref()).map_or("", String::as_str));
            }
        }
        Ok(WithState { item, values })
    }

    fn values_from_state(&self, input: &Item) -> Result<Attributes> {
        let before = self.with_state(input, self.updates.iter().map(|(name, _)| name))?;
        self.updates.iter().map(|(name, value)| Ok((name, evaluate(name, value.expression(), &before)?))).collect()
    }
}

#[inline]
fn delete(pattern: Option<&Expr<Regex>>, input: &Item, item: &mut Item) -> Result<()> {
    pattern.map_or(Ok(()), |pattern| delete_matches(&*pattern.get(input)?, input, item))
}

fn delete_matches(pattern: &Regex, input: &Item, item: &mut Item) -> Result<()> {
    for name in input.attribute_names() {
        if pattern.matches(name)? {
            item.remove(name);
        }
    }
    Ok(())
}

fn evaluate<'a>(name: &str, value: &'a Expression, subject: &'a dyn Subject) -> Result<Cow<'a, str>> {
    value.evaluate(subject).map_err(|error| Error::from(error).context(format_args!("cannot set `{name}`")))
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

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::{Pairs, added};

    fn rig(properties: Pairs<'_>, updates: Pairs<'_>) -> Rig {
        Rig::new(UpdateAttribute::DESCRIPTOR).set_all(properties).dynamic_all(updates)
    }

    #[test]
    fn sets_and_deletes() {
        const DELETE: &str = "Delete Attributes Expression";
        let rows: &[(Pairs<'_>, Pairs<'_>, &str)] = &[
            (&[], &[("site", "plant-7"), ("empty", "")], "a=1 b=994.440 empty= site=plant-7"),
            (&[], &[("a", "${b}"), ("b", "${a}")], "a=994.440 b=1"),
            (&[], &[("c", "${a:plus(1)}"), ("d", "<${c}>")], "a=1 b=994.440 c=2 d=<>"),
            (&[(DELETE, "a|c")], &[("a", "2"), ("c", "3"), ("d", "${a}")], "b=994.440 c=3 d=1"),
            (&[(DELETE, "${literal('B'):toLower()}")], &[], "a=1"),
        ];
        for (properties, updates, expected) in rows {
            let out = rig(properties, updates).input_with(b"\xff\r\n", &[("a", "1"), ("b", "994.440")]).run();
            assert_eq!(added(out.one("success")), *expected);
            assert_eq!(out.one("success").content, b"\xff\r\n");
        }
    }

    #[test]
    fn only_the_uuid_is_safe_from_change() {
        let out = rig(&[("Delete Attributes Expression", ".*")], &[("uuid", "x"), ("was", "${uuid}")]).input("").run();
        let item = out.one("success");
        assert_eq!(item.attributes.keys().collect::<Vec<_>>(), ["uuid", "was"]);
        assert_eq!(item.attribute("uuid"), item.attribute("was"));
    }

    #[test]
    fn a_failed_expression_leaves_the_item_unchanged() {
        let rig = rig(&[], &[("first", "1"), ("ratio", "${literal(6):divide(${n})}")]);
        let rig = rig.input_with("", &[("n", "0")]).input_with("", &[("n", "3")]);
        let out = rig.clone().dialect(Dialect::Cpp).run();
        assert_eq!(
            (added(out.one("failure")), added(out.one("success"))),
            ("n=0".into(), "first=1 n=3 ratio=2".into())
        );
        let out = rig.dialect(Dialect::Java).run();
        assert!(out.dead_letters()[0].attribute("dead.letter.reason").contains("cannot set `ratio`"));
    }

    #[test]
    fn state_survives_a_power_cut() {
        let stateful = [("Store State", "Store state locally"), ("Stateful Variables Initial Value", "10")];
        let mut running = rig(&stateful, &[("count", "${getStateValue('count'):plus(1)}")]).input("").input("").start();
        running.settle();
        running.restart();
        running.block();
        running.feed("");
        running.wait_until_safe();
        running.crash();
        running.unblock();
        running.feed("");
        let counts: Vec<_> = running.settle().on("success").iter().map(added).collect();
        assert_eq!(counts, ["count=11", "count=12", "count=13", "count=14"]);
    }

    #[test]
    fn state_needs_an_initial_value_which_may_be_empty() {
        let rig = rig(&[("Store State", "Store state locally")], &[("trail", "${getStateValue('trail')}x")]);
        assert!(rig.problems().contains("needs an initial value"));
        let out = rig.set("Stateful Variables Initial Value", "").input("").input("").run();
        assert_eq!(added(&out.on("success")[1]), "trail=xx");
    }
}

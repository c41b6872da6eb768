use weir_api::prelude::*;

const ROUTE_ATTRIBUTE: &str = "RouteOnAttribute.Route";
const BATCH_ITEMS: usize = 256;

/// Routes each item by conditions on its attributes.
///
/// A condition is one expression, such as `${status:ge(500)}`, and holds if it gives `true`. By default each condition
/// is an output of the same name, and an item that meets several is copied to each of them.
#[derive(Processor)]
#[route(matched, "The conditions hold. This output exists only with the strategies for all or any.")]
#[route(unmatched, "The item goes to no other output.")]
#[route(failure, "An expression failed for this item.", only = cpp)]
#[writes("RouteOnAttribute.Route", "The output that the item took.")]
#[difference(java = "Sets `RouteOnAttribute.Route`.", cpp = "Sets no attribute.")]
pub struct RouteOnAttribute {
    /// How the conditions choose an output.
    #[property(default = "Route to Property name", only = java)]
    routing_strategy: Strategy,
    /// The name of a condition, and its expression.
    #[property(dynamic)]
    conditions: Dynamic<Expr<bool>>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Strategy {
    /// To the output of each condition that holds.
    #[choice(name = "Route to Property name", alias = "each")]
    Each,
    /// To `matched` if every condition holds.
    #[choice(name = "Route to 'match' if all match", alias = "Route to 'matched' if all match", alias = "all")]
    All,
    /// To `matched` if at least one holds.
    #[choice(name = "Route to 'match' if any matches", alias = "Route to 'matched' if any matches", alias = "any")]
    Any,
}

impl Build for RouteOnAttribute {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        for (name, condition) in &self.conditions {
            let source = condition.expression().source().trim();
            if condition.constant().is_none() && !(source.starts_with("${") && source.ends_with('}')) {
                return Err(Error::property(name, "a condition is one expression, such as `${status:equals('404')}`"));
            }
        }
        let mut outputs = Vec::new();
        if self.routing_strategy == Strategy::Each {
            setup.remove_route(Self::MATCHED);
            for (name, _) in &self.conditions {
                if name == "failure" {
                    setup.remove_route(Self::FAILURE);
                }
                let route = if name == "unmatched" { Self::UNMATCHED } else { setup.add_route(name) };
                outputs.push(Output::new(route, name, setup));
            }
        } else {
            outputs.push(Output::new(Self::MATCHED, "matched", setup));
        }
        let router = Router { settings: self, outputs, unmatched: Output::new(Self::UNMATCHED, "unmatched", setup) };
        Ok(if router.outputs.len() > 1 { Task::worker(router) } else { Task::transform(router) })
    }
}

struct Output {
    route: Route,
    /// The value of the route attribute, unless nothing would ever read it.
    label: Option<String>,
}

impl Output {
    fn new(route: Route, name: &str, setup: &Setup<'_>) -> Self {
        Self { route, label: (setup.dialect() != Dialect::Cpp && setup.is_wired(route)).then(|| name.to_owned()) }
    }

    fn mark(&self, item: &mut Item) -> Route {
        if let Some(label) = &self.label {
            item.set(ROUTE_ATTRIBUTE, label);
        }
        self.route
    }
}

struct Router {
    settings: RouteOnAttribute,
    /// One for each condition, or only `matched`.
    outputs: Vec<Output>,
    unmatched: Output,
}

impl Router {
    fn verdicts(&self, item: &Item) -> impl Iterator<Item = Result<bool>> {
        self.settings.conditions.iter().map(|(name, condition)| match condition.constant() {
            Some(holds) => Ok(*holds),
            None => match condition.text(item) {
                Ok(text) => Ok(text.trim_ascii().eq_ignore_ascii_case("true")),
                Err(error) => Err(error.context(format_args!("cannot test `{name}`"))),
            },
        })
    }
}

/// With one output beside `unmatched`, no item is ever copied.
impl Transform for Router {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let needs_all = self.settings.routing_strategy == Strategy::All;
        let decisive = self.verdicts(item).find(|verdict| !matches!(verdict, Ok(holds) if *holds == needs_all));
        let matched = decisive.unwrap_or(Ok(needs_all))?;
        Ok(if matched { &self.outputs[0] } else { &self.unmatched }.mark(item))
    }
}

impl Worker for Router {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        let mut chosen = Vec::new();
        for mut item in session.take(BATCH_ITEMS) {
            chosen.clear();
            let tested = self
                .verdicts(&item)
                .zip(&self.outputs)
                .try_for_each(|(verdict, output)| verdict.map(|holds| chosen.extend(holds.then_some(output))));
            if let Err(error) = tested {
                session.fail(item, error);
                continue;
            }
            for output in chosen.iter().skip(1) {
                let mut copy = item.duplicate();
                let route = output.mark(&mut copy);
                session.send(copy, route);
            }
            let route = chosen.first().copied().unwrap_or(&self.unmatched).mark(&mut item);
            session.send(item, route);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::Pairs;

    const TWO: Pairs<'_> = &[("big", "${n:ge(10)}"), ("even", "${n:mod(2):equals(0)}")];

    fn rig(strategy: &str, conditions: Pairs<'_>) -> Rig {
        Rig::new(RouteOnAttribute::DESCRIPTOR).set("Routing Strategy", strategy).dynamic_all(conditions)
    }

    #[test]
    fn routes_by_each_strategy() {
        let rows: &[(&str, Pairs<'_>, Pairs<'_>)] = &[
            ("Route to Property name", TWO, &[("big", "11 12"), ("even", "2 12"), ("unmatched", "1")]),
            ("Route to Property name", &TWO[..1], &[("big", "11 12"), ("unmatched", "1 2")]),
            ("Route to Property name", &[], &[("unmatched", "1 2 11 12")]),
            ("Route to Property name", &[("failure", "${n:equals(1)}")], &[("failure", "1"), ("unmatched", "2 11 12")]),
            ("Route to Property name", &[("all", "true"), ("none", "${absent}")], &[("all", "1 2 11 12")]),
            ("Route to 'matched' if all match", TWO, &[("matched", "12"), ("unmatched", "1 2 11")]),
            ("Route to 'match' if any matches", TWO, &[("matched", "2 11 12"), ("unmatched", "1")]),
        ];
        for (strategy, conditions, expected) in rows {
            let feed = |rig: Rig, number| rig.input_with(number, &[("n", number)]);
            let out = ["1", "2", "11", "12"].into_iter().fold(rig(strategy, conditions), feed).run();
            assert_eq!(out.routes().len(), expected.len(), "{out:#?}");
            for (route, numbers) in *expected {
                assert_eq!(out.texts(route).join(" "), *numbers, "{strategy}: {route}");
                assert!(out.on(route).iter().all(|item| item.attribute(ROUTE_ATTRIBUTE) == *route));
            }
        }
    }

    #[test]
    fn a_copy_has_its_own_uuid() {
        let out = rig("each", TWO).input_with("", &[("n", "12")]).run();
        assert_ne!(out.one("big").attribute("uuid"), out.one("even").attribute("uuid"));
        assert_eq!(out.one("big").attribute("filename"), out.one("even").attribute("filename"));
    }

    #[test]
    fn a_failed_condition_sends_the_item_nowhere_else() {
        let conditions = [("all", "true"), ("bad", "${literal(1):divide(${n}):gt(0)}")];
        for conditions in [&conditions[..], &conditions[1..]] {
            let rig = Rig::new(RouteOnAttribute::DESCRIPTOR).dialect(Dialect::Cpp).dynamic_all(conditions);
            let out = rig.input_with("bad", &[("n", "0")]).input_with("good", &[("n", "1")]).run();
            assert_eq!((out.texts("failure"), out.texts("bad")), (vec!["bad".into()], vec!["good".into()]));
            assert_eq!(out.one("bad").get(ROUTE_ATTRIBUTE), None);
            assert_eq!(out.ledger.created, conditions.len() as u64 - 1);
        }
    }

    #[test]
    fn refuses_what_is_no_condition() {
        for (condition, expected) in
            [("${n} > 5", "one expression"), ("n > 5", "neither true"), ("${n:gtt(5)}", "`gt`")]
        {
            let problems = rig("each", &[("big", condition)]).problems();
            assert!(problems.contains(expected), "{problems}");
        }
    }
}

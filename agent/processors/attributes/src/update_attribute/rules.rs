//! Applies advanced rules.

use weir_api::Property;
use weir_api::prelude::*;
use weir_expr::{Expression, Scope};

use super::criteria::{Criteria, RuleText};
use super::{UpdateAttribute, WithState, delete, delete_matches, evaluate};

const PROPERTY: &str = "Advanced Rules";
const DELETE: &str = "Delete Attributes Expression";

pub struct Rules {
    basics: UpdateAttribute,
    rules: Vec<Rule>,
    uses_original: bool,
    /// The rules that the current item matches.
    matched: Vec<usize>,
    /// What the current item changes in the state, once nothing can fail any more.
    to_store: Attributes,
}

struct Rule {
    name: String,
    conditions: Vec<Expression>,
    actions: Vec<(String, Expression)>,
    delete: Option<Deletion>,
}

enum Deletion {
    Fixed(Regex),
    Computed(Expression),
}

impl Rule {
    fn compile(text: &RuleText, scope: &Scope) -> Result<Self> {
        let mut rule = Self { name: text.name.clone(), conditions: Vec::new(), actions: Vec::new(), delete: None };
        for condition in &text.conditions {
            let expression = Expression::parse(condition.trim(), scope)?;
            if expression.constant().is_some_and(|it| !["true", "false"].contains(&&*it.to_ascii_lowercase())) {
                return Err(Error::invalid(format!("the condition `{condition}` is neither true nor false")));
            }
            rule.conditions.push(expression);
        }
        for (name, value) in &text.actions {
            let value = Expression::parse(value, scope)?;
            match value.constant() {
                _ if name != DELETE => rule.actions.push((name.clone(), value)),
                Some(pattern) => rule.delete = Some(Deletion::Fixed(regex(pattern)?)),
                None => rule.delete = Some(Deletion::Computed(value)),
            }
        }
        Ok(rule)
    }

    fn matches(&self, input: &WithState<'_>) -> Result<bool> {
        for condition in &self.conditions {
            if !condition.evaluate(input)?.trim().eq_ignore_ascii_case("true") {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn sets(&self, name: &str) -> bool {
        self.actions.iter().any(|(own, _)| own == name)
    }
}

fn regex(pattern: &str) -> Result<Regex> {
    <Regex as Property>::parse(pattern).map_err(Error::invalid)
}

impl Rules {
    pub fn new(basics: UpdateAttribute, criteria: Criteria, scope: &Scope) -> Result<Self> {
        let compile = |text: &RuleText| {
            Rule::compile(text, scope)
                .map_err(|error| Error::property(PROPERTY, format!("rule `{}`: {error}", text.name)))
        };
        Ok(Self {
            basics,
            rules: criteria.rules.iter().map(compile).collect::<Result<_>>()?,
            uses_original: criteria.uses_original,
            matched: Vec::new(),
            to_store: Attributes::new(),
        })
    }

    /// Applies the basic updates and the `chosen` rules. A value that a later rule replaces is not evaluated.
    fn act(&self, chosen: &[usize], input: &WithState<'_>, item: &mut Item, to_store: &mut Attributes) -> Result<()> {
        let rules = |from: usize| chosen[from..].iter().map(|&index| &self.rules[index]);
        let mut set = |name: &str, value: &Expression, later: usize| {
            if !rules(later).any(|rule| rule.sets(name)) {
                let value = evaluate(name, value, input)?;
                if self.basics.state.is_some() {
                    to_store.set(name, &value);
                }
                item.set(name, value);
            }
            Result::<()>::Ok(())
        };
        self.basics.updates.iter().try_for_each(|(name, value)| set(name, value.expression(), 0))?;
        for (place, rule) in rules(0).enumerate() {
            rule.actions.iter().try_for_each(|(name, value)| set(name, value, place + 1))?;
        }
        if let Some(last) = rules(0).next_back() {
            item.set("UpdateAttribute.matchedRule", &last.name);
        }
        match rules(0).rev().find_map(|rule| rule.delete.as_ref()) {
            None => delete(self.basics.delete.as_ref(), input.item, item),
            Some(Deletion::Fixed(pattern)) => delete_matches(pattern, input.item, item),
            Some(Deletion::Computed(pattern)) => delete_matches(&regex(&pattern.evaluate(input)?)?, input.item, item),
        }
    }

    fn apply(
        &self,
        item: &mut Item,
        parts: &mut Parts,
        matched: &mut Vec<usize>,
        to_store: &mut Attributes,
    ) -> Result<()> {
        let input = item.snapshot();
        let set_by_rules = self.rules.iter().flat_map(|rule| &rule.actions).map(|(name, _)| name);
        let names = self.basics.updates.iter().map(|(name, _)| name).chain(set_by_rules);
        let before = self.basics.with_state(&input, names)?;
        for (index, rule) in self.rules.iter().enumerate() {
            if rule.matches(&before).map_err(|error| error.context(format_args!("rule `{}`", rule.name)))? {
                matched.push(index);
            }
        }
        let (own, others) = matched.split_at(if self.uses_original { matched.len() } else { matched.len().min(1) });
        self.act(own, &before, item, to_store)?;
        for &index in others {
            // Its expressions see the copy's own `uuid`.
            let mut copy = input.duplicate();
            let before = WithState { item: &copy.snapshot(), values: before.values.clone() };
            self.act(&[index], &before, &mut copy, to_store)?;
            parts.push(copy, UpdateAttribute::SUCCESS)?;
        }
        Ok(())
    }
}

impl Splitter for Rules {
    fn split(&mut self, item: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let (mut matched, mut to_store) = (std::mem::take(&mut self.matched), std::mem::take(&mut self.to_store));
        matched.clear();
        to_store.clear();
        self.apply(item, parts, &mut matched, &mut to_store)?;
        if let Some(state) = &self.basics.state {
            to_store.iter().for_each(|(name, value)| state.set(name, value));
        }
        (self.matched, self.to_store) = (matched, to_store);
        Ok(Some(UpdateAttribute::SUCCESS))
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::{Output, Rig};

    use super::*;
    use crate::{Pairs, added};

    fn rule(name: &str, conditions: &[&str], actions: Pairs<'_>) -> String {
        let condition = |it: &&str| format!("<conditions>\n<expression> {it} </expression><id>c</id></conditions>");
        let action = |(name, value): &(&str, &str)| {
            format!("<actions><attribute>{name}</attribute><id>a</id><value>{value}</value></actions>")
        };
        let parts: String = actions.iter().map(action).chain(conditions.iter().map(condition)).collect();
        format!("<rules>{parts}<comments/><id>{name}</id><name>{name}</name></rules>")
    }

    fn rig(policy: &str, rules: &[String]) -> Rig {
        let xml = format!("<criteria>\n<flowFilePolicy>{policy}</flowFilePolicy>{}</criteria>", rules.concat());
        Rig::new(UpdateAttribute::DESCRIPTOR).set(PROPERTY, xml)
    }

    fn all_added(outputs: &[Output]) -> Vec<String> {
        outputs.iter().map(|it| added(it).replace("UpdateAttribute.matchedRule", "by")).collect()
    }

    #[test]
    fn matching_rules_act_on_the_item_or_on_copies() {
        let rules = [
            rule("warm", &["${t:gt(50)}", "${t:lt(200)}"], &[("level", "warm"), ("was", "${level}&lt;${t}")]),
            rule("hot", &["${t:gt(90)}"], &[("level", "<![CDATA[<hot>]]>"), (DELETE, "t")]),
        ];
        let (cool, warm, hot) = ("level=ok t=1", "by=warm level=warm t=99 was=<99", "by=hot level=<hot>");
        for (policy, expected) in
            [("USE_ORIGINAL", &[cool, "by=hot level=<hot> was=<99", hot][..]), ("USE_CLONE", &[cool, hot, warm, hot])]
        {
            let feed = |rig: Rig, t| rig.input_with("reading", &[("t", t)]);
            let out = ["1", "99", "300"].into_iter().fold(rig(policy, &rules).dynamic("level", "ok"), feed).run();
            assert_eq!(all_added(out.on("success")), expected);
            assert!(out.texts("success").iter().all(|text| text == "reading"));
        }
    }

    #[test]
    fn a_replaced_value_is_not_evaluated_and_a_failed_rule_leaves_nothing() {
        let rules = [
            rule("zero", &["${n:equals('0')}"], &[("ratio", "none")]),
            rule("any", &["true"], &[("ratio", "${literal(6):divide(${n:minus(1)})}")]),
        ];
        let rig = rig("USE_CLONE", &rules).dynamic("ratio", "${literal(6):divide(${n:minus(${n})})}");
        let out = rig.input_with("", &[("n", "1")]).input_with("", &[("n", "0")]).run();
        assert_eq!(all_added(out.on("success")), ["by=any n=0 ratio=-6", "by=zero n=0 ratio=none"]);
        assert_eq!(out.dead_letters().len(), 1);
    }

    #[test]
    fn conditions_read_the_state_that_actions_keep() {
        let rules = [rule("peak", &["${getStateValue('most'):lt(${n})}"], &[("most", "${n}")])];
        let stateful = [("Store State", "Store state locally"), ("Stateful Variables Initial Value", "2")];
        let rig = rig("USE_ORIGINAL", &rules).set_all(&stateful);
        let mut running = rig.input_with("", &[("n", "1")]).input_with("", &[("n", "7")]).start();
        running.settle();
        running.restart();
        running.feed_with("", &[("n", "5")]);
        assert_eq!(all_added(running.settle().on("success")), ["n=1", "by=peak most=7 n=7", "n=5"]);
    }

    #[test]
    fn faults_name_their_place() {
        let one = |condition, action| rig("USE_CLONE", &[rule("r", &[condition], &[action])]);
        let text = |xml| Rig::new(UpdateAttribute::DESCRIPTOR).set(PROPERTY, xml);
        for (rig, expected) in [
            (rig("USE_BOTH", &[]), "line 2 of the rules: `USE_BOTH` is neither"),
            (rig("USE_CLONE", &[rule("r", &[], &[("a", "b")])]), "a rule needs"),
            (one("${a:nosuch()}", ("a", "b")), "rule `r`"),
            (one("a > 5", ("a", "b")), "neither true nor false"),
            (one("true", (DELETE, "(")), "rule `r`"),
            (text("<criteria><rule/></criteria>"), "not <rule>"),
            (text("<criteria>"), "ends early"),
            (text("<!DOCTYPE criteria []><criteria/>"), "expected <criteria>"),
        ] {
            assert!(rig.problems().contains(expected), "{expected}: {}", rig.problems());
        }
        assert_eq!(text("<criteria/>").problems(), "");
    }
}

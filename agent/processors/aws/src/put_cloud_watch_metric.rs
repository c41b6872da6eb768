use std::borrow::Cow;

use jiff::Timestamp;
use weir_api::prelude::*;

use crate::access::Access;
use crate::batching::{self, Batcher, Entry, Limits};
use crate::client::Aws;
use crate::fault::Answered;
use crate::wire::{Member, escaped, filled, required, value_of, whole_answer, xml};

const LIST: &str = "MetricData.member.";
const MOST_DIMENSIONS: usize = 30;

/// Sends a value, or a set of statistics, to CloudWatch for each item.
///
/// Unlike in NiFi, up to 1,000 share a request. CloudWatch dates a value at its arrival, so give `Timestamp` if values
/// may wait in a queue; it rejects those that are over two weeks old.
///
/// Tested against moto, and read back with boto3.
#[derive(Processor)]
#[route(success, "CloudWatch has the value.", role = done)]
#[route(failure, "The value is not a number, or was rejected.")]
pub struct PutCloudWatchMetric {
    /// The metric's namespace.
    #[property]
    namespace: Expr,
    /// The metric.
    #[property]
    metric_name: Expr,
    /// A number. Give this or all four statistics.
    #[property]
    value: Option<Expr>,
    /// The largest of the samples.
    #[property]
    maximum: Option<Expr>,
    /// The smallest.
    #[property]
    minimum: Option<Expr>,
    /// How many there are.
    #[property]
    sample_count: Option<Expr>,
    /// Their sum.
    #[property]
    sum: Option<Expr>,
    /// The time, in milliseconds since 1970.
    #[property]
    timestamp: Option<Expr>,
    /// One of CloudWatch's units, such as `Seconds`, `Bytes` or `Percent`.
    #[property]
    unit: Option<Expr>,
    #[property(flatten)]
    access: Access,
    /// Up to 30 dimensions. Empty ones are left out.
    #[property(dynamic)]
    dimensions: Dynamic<Expr>,
}

impl Build for PutCloudWatchMetric {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let given = Vec::from_iter(self.numbers().map(|(field, _)| field));
        if given != ["Value"] && (given.len() != 4 || given.contains(&"Value")) {
            return Err(Error::property("Value", "give either this, or all of Maximum, Minimum, Sample Count and Sum"));
        }
        if let Some((name, _)) = self.dimensions.get(MOST_DIMENSIONS) {
            return Err(Error::property(name, "CloudWatch allows 30 dimensions"));
        }
        let aws = self.access.open("monitoring", setup)?;
        Ok(batching::task(self, aws, Limits { entries: 1000, size: 990_000 }, Self::SUCCESS))
    }
}

impl PutCloudWatchMetric {
    fn numbers(&self) -> impl Iterator<Item = (&'static str, &Expr)> {
        let all = [
            ("Value", &self.value),
            ("StatisticValues.Maximum", &self.maximum),
            ("StatisticValues.Minimum", &self.minimum),
            ("StatisticValues.SampleCount", &self.sample_count),
            ("StatisticValues.Sum", &self.sum),
        ];
        let all = all.into_iter().filter_map(|(field, property)| Some((field, property.as_ref()?)));
        all.filter(|(_, property)| property.constant().is_none_or(|text| !text.is_empty()))
    }
}

impl Batcher for PutCloudWatchMetric {
    fn target<'a>(&'a self, item: &'a Item) -> Result<Cow<'a, str>> {
        required(&self.namespace, "Namespace", item)
    }

    fn entry(&self, item: &Item) -> Result<Entry> {
        let mut member = Member::default();
        member.add("MetricName", &required(&self.metric_name, "Metric Name", item)?);
        for (field, property) in self.numbers() {
            let text = property.text(item)?;
            if !text.trim().parse().is_ok_and(f64::is_finite) {
                return Err(Error::invalid(format!("{field} is {text:?}, which is not a number")));
            }
            member.add(field, text.trim());
        }
        if let Some(text) = value_of(&self.timestamp, item)? {
            let time = text.trim().parse().ok().and_then(|time| Timestamp::from_millisecond(time).ok());
            let time = time.ok_or_else(|| Error::invalid(format!("{text:?} is not a time in milliseconds")))?;
            member.add("Timestamp", &time.to_string());
        }
        value_of(&self.unit, item)?.into_iter().for_each(|unit| member.add("Unit", unit.trim()));
        for (number, (name, value)) in (1..).zip(filled(&self.dimensions, item)?) {
            member.add(format_args!("Dimensions.member.{number}.Name"), name);
            member.add(format_args!("Dimensions.member.{number}.Value"), &value);
        }
        let size = member.0.len() + member.0.lines().count() * (LIST.len() + "1000.".len());
        Ok(Entry { text: member.0, size, key: None })
    }

    fn send(&self, aws: &mut Aws, namespace: &str, members: &mut [(Item, Entry)]) -> Answered<Vec<Answered<()>>> {
        let mut form = format!("Action=PutMetricData&Version=2010-08-01&Namespace={}", escaped(namespace));
        form.extend(
            (1..).zip(&*members).map(|(at, (_, entry))| Member::placed(&entry.text, format_args!("{LIST}{at}."))),
        );
        xml(&whole_answer(&mut aws.form(&form)?)?, "PutMetricDataResponse")?;
        Ok(vec![Ok(()); members.len()])
    }
}

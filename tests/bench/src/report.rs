//! Figures, their medians, and the Markdown table.

use crate::agent::Agent;

pub const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, PartialEq)]
pub struct Measure {
    label: &'static str,
    decimals: usize,
}

impl Measure {
    pub const RATE: Self = Self::new("events per CPU-second", 0);
    pub const CPU: Self = Self::new("CPU time, s", 3);
    pub const WALL: Self = Self::new("wall time, s", 2);
    pub const PEAK_RSS: Self = Self::new("peak RSS, MiB", 1);
    pub const WRITTEN: Self = Self::new("written, % of input", 2);
    pub const DISK: Self = Self::new("disk bytes per input byte", 3);
    pub const DISK_GROWTH: Self = Self::new("disk growth per input byte", 3);
    pub const DRAINING_RSS: Self = Self::new("peak RSS while draining, MiB", 1);
    pub const RESTART: Self = Self::new("restart to first delivery, s", 3);
    pub const RSS: Self = Self::new("RSS, MiB", 1);
    pub const WAKE_UPS: Self = Self::new("wake-ups a second", 2);
    pub const WRITTEN_BYTES: Self = Self::new("bytes written", 0);
    pub const CONVERTING_RSS: Self = Self::new("to JSON: peak RSS, MiB", 1);
    pub const CONVERTING_RATE: Self = Self::new("to JSON: rows per CPU-second", 0);
    pub const FEW_PARTS_RSS: Self = Self::new("into 6 parts: peak RSS, MiB", 1);
    pub const FEW_PARTS_RATE: Self = Self::new("into 6 parts: rows per CPU-second", 0);
    pub const MANY_PARTS_RSS: Self = Self::new("into 100,000 parts: peak RSS, MiB", 1);
    pub const MANY_PARTS_RATE: Self = Self::new("into 100,000 parts: rows per CPU-second", 0);
    pub const LOST: Self = Self::new("lost, worst run", 0);
    pub const REPEATED: Self = Self::new("repeated, worst run", 0);

    const fn new(label: &'static str, decimals: usize) -> Self {
        Self { label, decimals }
    }
}

/// The outcome of one run.
pub type Figures = Vec<(Measure, f64)>;

pub fn describe(figures: &Figures) -> String {
    let parts = figures.iter().map(|(Measure { label, decimals }, value)| format!("{label}: {value:.decimals$}"));
    parts.collect::<Vec<_>>().join("; ")
}

/// `agents` are the columns. Each peer's figure is followed by weir's as a multiple of it.
pub fn header(agents: &[Agent]) -> String {
    let columns: Vec<_> = agents
        .iter()
        .flat_map(|&agent| {
            let ratio = (agent != Agent::Weir).then(|| format!("weir / {}", agent.name()));
            [agent.name().to_owned()].into_iter().chain(ratio)
        })
        .collect();
    format!("| Workload | Measure | {} |\n|---|---|{}\n", columns.join(" | "), "--:|".repeat(columns.len()))
}

pub fn rows(workload: &str, agents: &[Agent], runs: &[(Agent, Figures)]) -> String {
    let measures = runs.first().into_iter().flat_map(|(_, figures)| figures).map(|&(measure, _)| measure);
    let row = |measure: Measure| {
        let ours = summary(runs, Agent::Weir, measure);
        let mut cells = vec![workload.to_owned(), measure.label.to_owned()];
        for &agent in agents {
            let value = summary(runs, agent, measure);
            cells.push(value.map(|value| format!("{value:.*}", measure.decimals)).unwrap_or_default());
            if agent != Agent::Weir {
                let ratio = ours.zip(value).map(|(ours, theirs)| ours / theirs).filter(|ratio| ratio.is_finite());
                cells.push(ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default());
            }
        }
        format!("| {} |\n", cells.join(" | "))
    };
    measures.map(row).collect()
}

/// The median, except that a loss or a repeat in any run shows.
fn summary(runs: &[(Agent, Figures)], agent: Agent, measure: Measure) -> Option<f64> {
    let figures = runs.iter().filter(|run| run.0 == agent).flat_map(|run| &run.1);
    let mut values: Vec<_> = figures.filter(|figure| figure.0 == measure).map(|figure| figure.1).collect();
    match measure {
        Measure::LOST | Measure::REPEATED => values.into_iter().reduce(f64::max),
        _ => median(&mut values),
    }
}

pub fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_medians_ratios_and_the_worst_loss() {
        let run = |agent, rate, lost| (agent, vec![(Measure::RATE, rate), (Measure::LOST, lost)]);
        let runs = [
            run(Agent::Weir, 900.0, 0.0),
            run(Agent::FluentBit, 100.0, 0.0),
            run(Agent::Weir, 300.0, 0.0),
            run(Agent::FluentBit, 300.0, 0.0),
            run(Agent::Weir, 500.0, 7.0),
        ];
        assert_eq!(
            rows("logs", &[Agent::Weir, Agent::FluentBit], &runs),
            "| logs | events per CPU-second | 500 | 200 | 2.50 |\n| logs | lost, worst run | 7 | 0 |  |\n"
        );
    }
}

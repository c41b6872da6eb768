//! The puts that go to one server in one request, and its verdict on each.

use std::sync::Arc;

use crate::messages::{Action, MultiRequest, RegionAction, RegionActionResult, RegionSpecifier};
use crate::regions::Region;
use crate::rpc::Servers;
use crate::{Error, Put, Result};

/// The puts for one region, as ascending indexes.
pub struct Share {
    pub region: Arc<Region>,
    pub puts: Vec<usize>,
}

/// Sends shares that have the same server. Returns the verdicts of each share, in the order of its puts.
pub async fn send(servers: &Servers, shares: &[Share], puts: &[Put]) -> Result<Vec<Vec<Result<()>>>> {
    let region_action = |share: &Share| RegionAction {
        region: RegionSpecifier::named(share.region.name.clone()),
        actions: share
            .puts
            .iter()
            .zip(0..)
            .map(|(&put, index)| Action { index, mutation: puts[put].mutation() })
            .collect(),
    };
    let request = MultiRequest { regions: shares.iter().map(region_action).collect() };
    let response = servers.call(&shares[0].region.server, &request).await?;
    if response.regions.len() != shares.len() {
        return Err(unanswered());
    }
    Ok(shares.iter().zip(&response.regions).map(|(share, result)| verdicts(share.puts.len(), result)).collect())
}

/// Only a put that the server names, without an exception, counts as stored.
fn verdicts(count: usize, region: &RegionActionResult) -> Vec<Result<()>> {
    let mut verdicts = vec![None; count];
    for result in &region.results {
        if let Some(verdict) = verdicts.get_mut(result.index as usize) {
            *verdict = Some(result.exception.as_ref().map_or(Ok(()), |exception| Err(exception.into())));
        }
    }
    let failure = region.exception.as_ref().map(Error::from);
    verdicts
        .into_iter()
        .map(|verdict| verdict.unwrap_or_else(|| Err(failure.clone().unwrap_or_else(unanswered))))
        .collect()
}

fn unanswered() -> Error {
    Error::unavailable("the server's answer leaves out a row")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::messages::ResultOrException;

    #[test]
    fn a_row_that_the_answer_leaves_out_is_not_stored() {
        let results = [2, 0, 7].map(|index| ResultOrException { index, exception: None }).into();
        let verdicts = verdicts(3, &RegionActionResult { results, exception: None });
        let kinds: Vec<_> = verdicts.into_iter().map(|verdict| verdict.map_err(|error| error.kind())).collect();
        assert_eq!(kinds, [Ok(()), Err(ErrorKind::Unavailable), Ok(())]);
    }
}

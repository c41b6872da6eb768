use std::time::Duration;

/// Posts to one loopback URL over a kept-alive connection.
pub struct Poster {
    client: ureq::Agent,
    url: String,
}

impl Poster {
    pub fn new(port: u16, path: &str, timeout: Duration) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(timeout)).build();
        Self { client: config.into(), url: format!("http://127.0.0.1:{port}/{path}") }
    }

    /// Succeeds only if the server acknowledged the body.
    pub fn post(&self, body: &[u8]) -> Result<(), ureq::Error> {
        self.client.post(&self.url).send(body)?.body_mut().read_to_vec().map(drop)
    }
}

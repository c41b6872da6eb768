//! Calls to region servers: one at a time on each connection, which is kept for the next.
//!
//! No cell codec is agreed on, so cells travel inside the protobuf messages.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use crate::messages::{Call, ConnectionHeader, RequestHeader, ResponseHeader, UserInformation};
use crate::socket::{Socket, frame};
use crate::{Address, Error, Options, Result};

/// The magic word, version 0, and simple authentication.
const PREAMBLE: &[u8] = b"HBas\0\x50";
const MOST_CONNECTIONS: usize = 64;

pub struct Servers {
    pub options: Arc<Options>,
    /// A connection is taken out for its call, so one that fails or is cancelled is never used again.
    resting: RefCell<HashMap<Address, Connection>>,
}

struct Connection {
    socket: Socket,
    calls: u32,
}

impl Servers {
    pub fn new(options: Arc<Options>) -> Self {
        Self { options, resting: RefCell::default() }
    }

    pub async fn call<C: Call>(&self, server: &Address, request: &C) -> Result<C::Response> {
        let kept = self.resting.borrow_mut().remove(server).filter(|kept| kept.socket.is_fresh());
        let mut connection = match kept {
            Some(connection) => connection,
            None => self.connect(server).await?,
        };
        let response = connection.call(request, &self.options).await;
        let response = response.map_err(|error| error.context(format_args!("region server {server}")))?;
        let mut resting = self.resting.borrow_mut();
        if connection.calls == 1 {
            resting.retain(|_, other| other.socket.is_fresh());
        }
        if resting.len() < MOST_CONNECTIONS {
            resting.insert(server.clone(), connection);
        }
        Ok(response)
    }

    async fn connect(&self, server: &Address) -> Result<Connection> {
        let mut socket = Socket::open(server, &self.options).await?;
        let user_info = UserInformation { effective_user: self.options.user.clone() };
        let header = ConnectionHeader { user_info, service_name: "ClientService".to_owned() };
        let mut greeting = PREAMBLE.to_vec();
        frame(&mut greeting, |out| out.extend(header.encode_to_vec()));
        socket.send(&greeting).await?;
        Ok(Connection { socket, calls: 0 })
    }
}

impl Connection {
    async fn call<C: Call>(&mut self, request: &C, options: &Options) -> Result<C::Response> {
        // Servers read ids and time-outs as signed.
        const LARGEST: u32 = i32::MAX as u32;
        self.calls = self.calls % LARGEST + 1;
        let header = RequestHeader {
            call_id: self.calls,
            method_name: Bytes::from_static(C::METHOD.as_bytes()),
            request_param: true,
            timeout: options.rpc_timeout.as_millis().min(LARGEST.into()) as u32,
        };
        let mut bytes = Vec::with_capacity(request.encoded_len() + 64);
        frame(&mut bytes, |out| {
            let written = header.encode_length_delimited(out).and_then(|()| request.encode_length_delimited(out));
            written.expect("a vector grows as needed");
        });
        self.socket.send(&bytes).await?;
        drop(bytes);

        let mut answer = self.socket.receive().await?;
        let header = ResponseHeader::decode_length_delimited(&mut answer)?;
        match (header.exception.as_ref().map(Error::from), header.call_id == self.calls) {
            (None, true) => Ok(C::Response::decode_length_delimited(answer)?),
            (None, false) => Err(Error::unavailable("the answer is to another request")),
            (Some(error), true) => Err(error),
            // The server objects to the connection itself, as one that wants Kerberos does.
            (Some(error), false) => Err(Error::unavailable(error)),
        }
    }
}

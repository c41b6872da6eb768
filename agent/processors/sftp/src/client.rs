//! An SFTP session as a file system. Reads and writes do not wait for each other's answers.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_api::Contents;
use weir_remote::{Download, Facts, Fault, Finish, Kind, Outcome, Remote, RemoteFile, Upload};

use crate::packets::{Answer, Ask, Reply, Request, malformed};
use crate::ssh::Tunnel;

/// What every server must take in one request.
const PIECE: usize = 32 * 1024;
const IN_FLIGHT: usize = 32;
const LONGEST_PACKET: u32 = 1024 * 1024;
const VERSION: u32 = 3;
const FOR_READING: u32 = 0x01;
const FOR_WRITING_ANEW: u32 = 0x02 | 0x08 | 0x10;
const ATOMIC_RENAME: &str = "posix-rename@openssh.com";
const SYNC: &str = "fsync@openssh.com";

pub struct Client {
    tunnel: Tunnel,
    timeout: Duration,
    last_id: u32,
    /// Answers that came before their turn.
    early: Vec<Reply>,
    extensions: Vec<String>,
}

async fn within<T>(limit: Duration, step: impl Future<Output = io::Result<T>>) -> Outcome<T> {
    match tokio::time::timeout(limit, step).await {
        Ok(result) => result.map_err(|error| Fault::Broken(format!("the connection has ended: {error}"))),
        Err(_) => Err(Fault::Broken(format!("no answer came within {limit:?}"))),
    }
}

impl Client {
    pub async fn start(tunnel: Tunnel, timeout: Duration) -> Outcome<Self> {
        // The first packets have the version where the others have their id.
        let mut client = Self { tunnel, timeout, last_id: VERSION - 1, early: Vec::new(), extensions: Vec::new() };
        let mut greeting = client.ask(Request::new(Ask::Init), Answer::Version).await?;
        while let (Ok(name), Ok(_)) = (greeting.string(), greeting.bytes()) {
            client.extensions.push(name);
        }
        Ok(client)
    }

    fn offers(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    async fn send(&mut self, request: Request) -> Outcome<u32> {
        self.last_id = self.last_id.wrapping_add(1);
        within(self.timeout, self.tunnel.stream.write_all(&request.seal(self.last_id))).await?;
        Ok(self.last_id)
    }

    async fn reply(&mut self, id: u32) -> Outcome<Reply> {
        if let Some(place) = self.early.iter().position(|reply| reply.id == id) {
            return Ok(self.early.swap_remove(place));
        }
        while self.early.len() <= IN_FLIGHT {
            let length = within(self.timeout, self.tunnel.stream.read_u32()).await?;
            if length > LONGEST_PACKET {
                break;
            }
            let mut bytes = vec![0; length as usize];
            within(self.timeout, self.tunnel.stream.read_exact(&mut bytes)).await?;
            match Reply::new(bytes)? {
                reply if reply.id == id => return Ok(reply),
                reply => self.early.push(reply),
            }
        }
        Err(malformed())
    }

    async fn ask(&mut self, request: Request, answer: Answer) -> Outcome<Reply> {
        let id = self.send(request).await?;
        self.reply(id).await?.expect(answer)
    }

    async fn order(&mut self, request: Request) -> Outcome {
        self.ask(request, Answer::Status).await.map(drop)
    }

    async fn open(&mut self, path: &str, flags: u32, mode: Option<u32>) -> Outcome<Vec<u8>> {
        // We must be able to write it again after a cut.
        let finish = Finish { mode: mode.map(|mode| mode | 0o200), ..Finish::default() };
        let request = Request::new(Ask::Open).text(path).number(flags).attributes(None, &finish);
        Ok(self.ask(request, Answer::Handle).await?.bytes()?.to_vec())
    }

    /// Closes a file after `outcome`, with the answers that are still due.
    async fn close(&mut self, handle: &[u8], due: impl IntoIterator<Item = u32>, outcome: Outcome) -> Outcome {
        if outcome.as_ref().is_err_and(Fault::is_broken) {
            return outcome;
        }
        let id = self.send(Request::new(Ask::Close).text(handle)).await?;
        for id in due {
            self.reply(id).await?;
        }
        let closed = self.reply(id).await?.expect(Answer::Status);
        outcome.and(closed.map(drop))
    }

    async fn read(&mut self, handle: &[u8], into: &mut Download, due: &mut VecDeque<u32>) -> Outcome {
        let request = |offset, size: usize| Request::new(Ask::Read).text(handle).offset(offset).number(size as u32);
        // The window grows, so that a small file costs few needless requests.
        let (mut offset, mut window) = (0, 1);
        loop {
            while due.len() < window {
                due.push_back(self.send(request(offset, PIECE)).await?);
                offset += PIECE as u64;
            }
            let (mut id, mut missing) = (due.pop_front().expect("a request is due"), PIECE);
            loop {
                let Some(mut reply) = self.reply(id).await?.unless_end(Answer::Data)? else { return Ok(()) };
                let data = reply.bytes()?;
                missing = missing.checked_sub(data.len()).filter(|_| !data.is_empty()).ok_or_else(malformed)?;
                into.write(data).await?;
                if missing == 0 {
                    break;
                }
                // A server may give less than was asked for, and not only at the end.
                id = self.send(request(into.size(), missing)).await?;
            }
            window = IN_FLIGHT.min(window + 1);
        }
    }

    async fn write(&mut self, handle: &[u8], from: &mut Upload, due: &mut VecDeque<u32>) -> Outcome {
        let mut offset = 0;
        while let Some(pieces) = from.next_piece().await? {
            for piece in pieces.chunks(PIECE) {
                self.confirm(due, IN_FLIGHT - 1).await?;
                due.push_back(self.send(Request::new(Ask::Write).text(handle).offset(offset).text(piece)).await?);
                offset += piece.len() as u64;
            }
        }
        // The item leaves our disk next, so it should be on the server's.
        if self.offers(SYNC) {
            due.push_back(self.send(Request::new(Ask::Extended).text(SYNC).text(handle)).await?);
        }
        self.confirm(due, 0).await
    }

    async fn confirm(&mut self, due: &mut VecDeque<u32>, left: usize) -> Outcome {
        while due.len() > left
            && let Some(id) = due.pop_front()
        {
            self.reply(id).await?.expect(Answer::Status)?;
        }
        Ok(())
    }

    async fn file(&mut self, path: &str) -> Outcome<RemoteFile> {
        self.ask(Request::new(Ask::Stat).text(path), Answer::Attributes).await?.file()
    }
}

impl Remote for Client {
    type Directory = Vec<u8>;

    async fn open_directory(&mut self, path: &str, _: &Contents) -> Outcome<Vec<u8>> {
        Ok(self.ask(Request::new(Ask::OpenDirectory).text(path), Answer::Handle).await?.bytes()?.to_vec())
    }

    async fn read_directory(&mut self, handle: &mut Vec<u8>) -> Outcome<Option<Vec<RemoteFile>>> {
        let id = self.send(Request::new(Ask::ReadDirectory).text(&*handle)).await?;
        let mut names = match self.reply(id).await?.unless_end(Answer::Name) {
            Ok(Some(names)) => names,
            end => return self.close(handle, None, end.map(drop)).await.map(|()| None),
        };
        let mut files = Vec::new();
        for _ in 0..names.number()? {
            let (name, _long_name) = (names.string()?, names.bytes()?);
            files.push(RemoteFile { name, ..names.file()? });
        }
        Ok(Some(files))
    }

    async fn real_directory(&mut self, path: &str) -> Outcome<String> {
        if self.file(path).await?.facts.kind != Kind::Directory {
            return Err(Fault::Missing("it is not a directory".into()));
        }
        let mut names = self.ask(Request::new(Ask::RealPath).text(path), Answer::Name).await?;
        names.number()?;
        names.string()
    }

    async fn stat(&mut self, path: &str) -> Outcome<Option<Facts>> {
        match self.file(path).await {
            Err(Fault::Missing(_)) => Ok(None),
            file => Ok(Some(file?.facts)),
        }
    }

    async fn download(&mut self, path: &str, into: &mut Download) -> Outcome {
        let (handle, mut due) = (self.open(path, FOR_READING, None).await?, VecDeque::new());
        let outcome = self.read(&handle, into, &mut due).await;
        self.close(&handle, due, outcome).await
    }

    async fn upload(&mut self, path: &str, from: &mut Upload, mode: Option<u32>) -> Outcome {
        let (handle, mut due) = (self.open(path, FOR_WRITING_ANEW, mode).await?, VecDeque::new());
        let outcome = self.write(&handle, from, &mut due).await;
        self.close(&handle, due, outcome).await
    }

    async fn apply(&mut self, path: &str, finish: &Finish) -> Outcome {
        let mut owners = None;
        // The two can only be set together.
        if finish.owner.or(finish.group).is_some() {
            let file = self.file(path).await?;
            let or_kept = |wanted: Option<u32>, kept: Option<String>| wanted.or_else(|| kept?.parse().ok());
            owners = or_kept(finish.owner, file.owner).zip(or_kept(finish.group, file.group)).map(Into::into);
        }
        self.order(Request::new(Ask::SetStat).text(path).attributes(owners, finish)).await
    }

    async fn rename(&mut self, from: &str, to: &str, replace: bool) -> Outcome {
        let is_atomic = replace && self.offers(ATOMIC_RENAME);
        let request =
            if is_atomic { Request::new(Ask::Extended).text(ATOMIC_RENAME) } else { Request::new(Ask::Rename) };
        self.order(request.text(from).text(to)).await
    }

    async fn remove(&mut self, path: &str) -> Outcome {
        self.order(Request::new(Ask::Remove).text(path)).await
    }

    async fn make_directory(&mut self, path: &str) -> Outcome {
        self.order(Request::new(Ask::MakeDirectory).text(path).attributes(None, &Finish::default())).await
    }
}

//! An FTP session as a file system.

use std::io::BufRead;
use std::net::{IpAddr, SocketAddr};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use weir_api::{Contents, Secret, Seekable};
use weir_net::{Listener, Stream};
use weir_remote::{Download, Facts, Fault, Finish, Kind, Outcome, Remote, RemoteFile, Target, Upload};

use crate::control::{Control, is_one_line, within};
use crate::entries::{TIME_FORMAT, human_line, machine_line, passive_port, quoted_path, time};
use crate::settings::Options;

const PIECE: usize = 64 * 1024;
/// The times of a page are asked for at once.
const PAGE: usize = 64;
const LONGEST_LINE: u64 = 16 * 1024;

pub struct Client {
    control: Control,
    options: Options,
    host: String,
    home: String,
    has_mlsd: bool,
    has_epsv: bool,
}

/// A listing has come whole before its first page is read, since no command can be sent while it comes.
pub struct Directory {
    path: String,
    lines: Box<dyn Seekable>,
}

impl Client {
    pub async fn log_in(target: &Target, options: Options) -> Outcome<Self> {
        let (host, tls) = (target.host.clone(), options.tls.as_ref());
        let (first, proxy) = (tls.filter(|_| options.is_implicit), options.proxy.as_ref());
        let stream = Box::pin(weir_net::connect(&host, target.port, first, proxy, options.connection_timeout)).await?;
        let mut control = Control::new(stream, options.data_timeout);
        control.reply().await?.expect(2)?;
        if let Some(tls) = tls.filter(|_| !options.is_implicit) {
            control.order("AUTH", "TLS").await?;
            control = control.secure(&host, tls).await?;
        }
        let mut reply = control.ask("USER", &target.user).await?;
        if reply.code == 331 {
            reply = control.ask("PASS", target.password.as_ref().map_or("", Secret::expose)).await?;
            // Some servers repeat what they were sent.
            reply.text = format!("{} to the password", reply.code);
        }
        reply.expect(2)?;
        if tls.is_some() {
            control.order("PBSZ", "0").await?;
            control.order("PROT", "P").await?;
        }
        let features = control.ask("FEAT", "").await?.text.to_ascii_uppercase();
        if options.asks_for_utf8 || features.contains("UTF8") {
            control.ask("OPTS", "UTF8 ON").await?;
        }
        control.order("TYPE", if options.is_ascii { "A" } else { "I" }).await?;
        let has_mlsd = features.contains("MLST");
        let mut client = Self { control, options, host, home: String::new(), has_mlsd, has_epsv: true };
        client.home = client.current_directory().await?;
        Ok(client)
    }

    async fn current_directory(&mut self) -> Outcome<String> {
        quoted_path(self.control.order("PWD", "").await?.message()).ok_or_else(|| Fault::broken("`PWD` gave no path"))
    }

    /// Relative paths would go astray if this failed.
    async fn go_home(&mut self) -> Outcome {
        self.control.order("CWD", &self.home).await.map(drop).map_err(Fault::broken)
    }

    async fn connect_passively(&mut self) -> Outcome<Stream> {
        let mut extended = None;
        if self.has_epsv {
            extended = self.control.ask("EPSV", "").await?.expect(2).ok();
            self.has_epsv = extended.is_some();
        }
        let reply = match extended {
            Some(reply) => reply,
            None => self.control.order("PASV", "").await.map_err(Fault::broken)?,
        };
        let port = passive_port(reply.message(), self.has_epsv);
        let port = port.ok_or_else(|| Fault::broken("the server named no port for the data"))?;
        // A name may stand for several servers.
        let host = match self.options.proxy {
            Some(_) => self.host.clone(),
            None => self.control.stream().socket().peer_addr()?.ip().to_string(),
        };
        let (proxy, timeout) = (self.options.proxy.as_ref(), self.options.connection_timeout);
        Ok(Box::pin(weir_net::connect(&host, port, None, proxy, timeout)).await?)
    }

    async fn accept_actively(&mut self, verb: &str, argument: &str) -> Outcome<Stream> {
        let socket = self.control.stream().socket();
        let (ours, theirs) = (socket.local_addr()?.ip(), socket.peer_addr()?.ip());
        let listener = Listener::bind(SocketAddr::new(ours, 0), None)?;
        let port = listener.address().port();
        let (command, address) = match ours {
            IpAddr::V4(ip) => ("PORT", format!("{ip}.{}.{}", port >> 8, port & 255).replace('.', ",")),
            IpAddr::V6(ip) => ("EPRT", format!("|2|{ip}|{port}|")),
        };
        self.control.order(command, &address).await.map_err(Fault::broken)?;
        self.control.ask(verb, argument).await?.expect(1)?;
        let accept = async {
            loop {
                let stream = listener.accept().await.establish().await?;
                if stream.socket().peer_addr().is_ok_and(|peer| peer.ip() == theirs) {
                    return Ok(stream);
                }
            }
        };
        within(self.options.connection_timeout, accept).await
    }

    /// Starts a transfer.
    async fn open(&mut self, verb: &str, argument: &str) -> Outcome<Stream> {
        if !is_one_line(argument) {
            return Err(Fault::Invalid("a line break cannot be part of an FTP command".into()));
        }
        let stream = if self.options.is_active {
            self.accept_actively(verb, argument).await?
        } else {
            let stream = self.connect_passively().await?;
            self.control.ask(verb, argument).await?.expect(1)?;
            stream
        };
        let Some(tls) = &self.options.tls else { return Ok(stream) };
        within(self.options.data_timeout, stream.start_tls(&self.host, tls)).await
    }

    async fn receive(&mut self, verb: &str, argument: &str, into: &mut Download) -> Outcome {
        let (mut stream, timeout) = (Box::pin(self.open(verb, argument)).await?, self.options.data_timeout);
        let mut piece = Vec::with_capacity(PIECE);
        while within(timeout, stream.read_buf(&mut piece)).await? > 0 {
            // The LF that would make it a line end may be in the next piece.
            let held = piece.pop_if(|last| self.options.is_ascii && *last == b'\r');
            if self.options.is_ascii {
                let is_kept = |&(place, _): &(usize, &u8)| !piece[place..].starts_with(b"\r\n");
                piece = piece.iter().enumerate().filter(is_kept).map(|(_, byte)| *byte).collect();
            }
            into.write(&piece).await?;
            piece.clear();
            piece.reserve(PIECE);
            piece.extend(held);
        }
        into.write(&piece).await?;
        // The server may be gone already, and its reply tells whether all is well.
        let _ = within(timeout, stream.shutdown()).await;
        drop(stream);
        self.control.reply().await?.expect(2).map(drop)
    }

    /// `None` if the server cannot tell.
    async fn size(&mut self, path: &str) -> Outcome<Option<u64>> {
        Ok(self.control.ask("SIZE", path).await?.expect(2).ok().and_then(|reply| reply.message().parse().ok()))
    }

    /// A cut connection for data looks like the end of the file, to us and to the server.
    fn check_whole(&self, arrived: Option<u64>, sent: Option<u64>) -> Outcome {
        match arrived.zip(sent).filter(|(arrived, sent)| arrived < sent && !self.options.is_ascii) {
            Some((arrived, sent)) => Err(Fault::Broken(format!("only {arrived} of {sent} bytes arrived"))),
            None => Ok(()),
        }
    }
}

impl Remote for Client {
    type Directory = Directory;

    async fn open_directory(&mut self, path: &str, contents: &Contents) -> Outcome<Directory> {
        // As an argument of `LIST`, the path would be taken for a pattern.
        self.control.order("CWD", path).await.map_err(|fault| match fault {
            Fault::Refused(text) => Fault::Missing(text),
            other => other,
        })?;
        let mut text = Download::new(contents);
        let (verb, argument) = if self.has_mlsd { ("MLSD", "") } else { ("LIST", "-a") };
        let mut outcome = self.receive(verb, argument, &mut text).await;
        if matches!(outcome, Err(Fault::Refused(_))) && !self.has_mlsd && text.size() == 0 {
            outcome = self.receive(verb, "", &mut text).await;
        }
        if !outcome.as_ref().is_err_and(Fault::is_broken) {
            self.go_home().await?;
        }
        outcome?;
        Ok(Directory { path: path.trim_end_matches('/').into(), lines: text.finish().await?.seekable()? })
    }

    async fn read_directory(&mut self, directory: &mut Directory) -> Outcome<Option<Vec<RemoteFile>>> {
        let (mut files, mut line) = (Vec::new(), Vec::new());
        while files.len() < PAGE
            && std::io::Read::take(&mut directory.lines, LONGEST_LINE).read_until(b'\n', &mut line)? > 0
        {
            let text = String::from_utf8_lossy(&line);
            let text = text.trim_end_matches(['\r', '\n']);
            match if self.has_mlsd { machine_line(text) } else { human_line(text) } {
                Some(file) => files.push(file),
                None if text.is_empty() || text.starts_with("total") => {}
                // A line that is left out unsaid would be a file that is never listed.
                None => files.push(RemoteFile { name: format!("{text}\n"), ..Default::default() }),
            }
            line.clear();
        }
        let lacks_time = |file: &&mut RemoteFile| file.facts.kind == Kind::File && is_one_line(&file.name);
        let untimed: Vec<_> = files.iter_mut().filter(|_| !self.has_mlsd).filter(lacks_time).collect();
        if !untimed.is_empty() {
            let lines: Vec<_> = untimed.iter().map(|file| format!("MDTM {}/{}", directory.path, file.name)).collect();
            self.control.send(&lines).await?;
        }
        for file in untimed {
            let reply = self.control.reply().await?;
            file.facts.modified = time(reply.message()).unwrap_or(0);
        }
        Ok(Some(files).filter(|files| !files.is_empty()))
    }

    async fn real_directory(&mut self, path: &str) -> Outcome<String> {
        self.control.order("CWD", path).await?;
        let real = self.current_directory().await.map_err(Fault::broken)?;
        self.go_home().await.map(|()| real)
    }

    async fn stat(&mut self, path: &str) -> Outcome<Option<Facts>> {
        let size = self.control.ask("SIZE", path).await?;
        // Some servers give no size in ASCII mode, with the code that also means a missing file.
        if size.code == 550 && !self.options.is_ascii {
            return Ok(None);
        }
        let modified = self.control.ask("MDTM", path).await?;
        match (size.code, modified.code) {
            (213, _) | (_, 213) => Ok(Some(Facts {
                kind: Kind::File,
                size: size.message().parse().unwrap_or(0),
                modified: time(modified.message()).unwrap_or(0),
            })),
            (550, _) | (_, 550) => Ok(None),
            _ => Err(Fault::Refused(format!("the server cannot tell whether a file exists: {:?}", size.text.trim()))),
        }
    }

    async fn download(&mut self, path: &str, into: &mut Download) -> Outcome {
        let size = self.size(path).await?;
        match self.receive("RETR", path, into).await {
            Ok(()) => self.check_whole(Some(into.size()), size),
            // The one code stands for both.
            Err(Fault::Refused(text)) if text.contains("\"550") => {
                Err(if size.is_some() { Fault::Denied(text) } else { Fault::Missing(text) })
            }
            Err(fault) => Err(fault),
        }
    }

    async fn upload(&mut self, path: &str, from: &mut Upload, _: Option<u32>) -> Outcome {
        let (mut stream, timeout) = (Box::pin(self.open("STOR", path)).await?, self.options.data_timeout);
        let (mut converted, mut previous) = (Vec::new(), 0);
        while let Some(mut piece) = from.next_piece().await? {
            if self.options.is_ascii {
                converted.clear();
                for &byte in piece {
                    converted.extend((byte == b'\n' && previous != b'\r').then_some(b'\r'));
                    converted.push(byte);
                    previous = byte;
                }
                piece = &converted;
            }
            // The limit is for silence, however slow the link.
            while !piece.is_empty() {
                piece = &piece[within(timeout, stream.write(piece)).await?..];
            }
        }
        within(timeout, stream.shutdown()).await?;
        // Closing with TLS messages unread would reset the connection, and the next one needs their ticket.
        if self.options.tls.is_some() {
            let _ = within(timeout, stream.read(&mut [0])).await;
        }
        drop(stream);
        self.control.reply().await?.expect(2)?;
        let arrived = self.size(path).await?;
        self.check_whole(arrived, Some(from.size()))
    }

    async fn apply(&mut self, path: &str, finish: &Finish) -> Outcome {
        if let Some(mode) = finish.mode {
            self.control.order("SITE", &format!("CHMOD {mode:03o} {path}")).await?;
        }
        let Some(modified) = finish.modified else { return Ok(()) };
        let argument = format!("{} {path}", modified.strftime(TIME_FORMAT));
        if self.control.ask("MFMT", &argument).await?.code / 100 != 2 {
            self.control.order("MDTM", &argument).await?;
        }
        Ok(())
    }

    async fn rename(&mut self, from: &str, to: &str, _: bool) -> Outcome {
        self.control.ask("RNFR", from).await?.expect(3)?;
        self.control.order("RNTO", to).await.map(drop)
    }

    async fn remove(&mut self, path: &str) -> Outcome {
        self.control.order("DELE", path).await.map(drop)
    }

    async fn make_directory(&mut self, path: &str) -> Outcome {
        self.control.order("MKD", path).await.map(drop)
    }

    async fn command(&mut self, line: &str) -> Outcome {
        let reply = self.control.ask(line, "").await?;
        if reply.code / 100 == 3 { Ok(()) } else { reply.expect(2).map(drop) }
    }
}

//! Opens a serial device, and moves bytes without blocking.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU32;
use std::path::Path;

use rustix::fs::{FlockOperation, Mode, OFlags};
use rustix::termios::{self, ControlModes, InputModes, OptionalActions, QueueSelector};
use tokio::io::{Interest, unix::AsyncFd};
use weir_api::policy::{self, Access};
use weir_api::prelude::*;

/// How characters are sent on a line.
#[derive(Clone, PartialEq, Properties)]
pub struct LineSettings {
    /// The speed of the serial line, in bits per second.
    #[property(default = "9600")]
    baud_rate: NonZeroU32,
    /// The bits of each character.
    #[property(default = "8")]
    data_bits: DataBits,
    /// The check bit of each character.
    #[property(default = "none")]
    parity: Parity,
    /// The bits that end each character.
    #[property(default = "1")]
    stop_bits: StopBits,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum DataBits {
    #[choice(name = "7")]
    Seven,
    #[choice(name = "8")]
    Eight,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Parity {
    #[choice(name = "none", alias = "N")]
    None,
    #[choice(name = "even", alias = "E")]
    Even,
    #[choice(name = "odd", alias = "O")]
    Odd,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum StopBits {
    #[choice(name = "1")]
    One,
    #[choice(name = "2")]
    Two,
}

impl LineSettings {
    /// The longest that so many characters take on the line.
    pub fn time_of(&self, characters: u32) -> Duration {
        Duration::from_secs(12) * characters / self.baud_rate.get()
    }

    fn apply(&self, file: &File) -> io::Result<()> {
        let mut modes = termios::tcgetattr(file).map_err(|_| io::Error::other("it is not a serial device"))?;
        modes.make_raw();
        modes.set_speed(self.baud_rate.get())?;
        let control = &mut modes.control_modes;
        control.remove(ControlModes::CSIZE | ControlModes::CRTSCTS | ControlModes::CMSPAR);
        control.insert(ControlModes::CLOCAL | ControlModes::CREAD);
        control.insert(if self.data_bits == DataBits::Seven { ControlModes::CS7 } else { ControlModes::CS8 });
        control.set(ControlModes::PARENB, self.parity != Parity::None);
        control.set(ControlModes::PARODD, self.parity == Parity::Odd);
        control.set(ControlModes::CSTOPB, self.stop_bits == StopBits::Two);
        modes.input_modes.remove(InputModes::IXOFF | InputModes::IGNPAR);
        modes.input_modes.set(InputModes::INPCK, self.parity != Parity::None);
        Ok(termios::tcsetattr(file, OptionalActions::Now, &modes)?)
    }
}

/// An open device. It is locked, since two readers would each get some of the bytes.
pub struct Line(AsyncFd<File>);

impl Line {
    /// Only `Access::Write` lets it send.
    pub fn open(device: &Path, settings: &LineSettings, access: Access) -> io::Result<Self> {
        let direction = if access == Access::Write { OFlags::RDWR } else { OFlags::RDONLY };
        let flags = direction | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = || {
            let file =
                policy::open_with(device, access, |path| Ok(rustix::fs::open(path, flags, Mode::empty())?.into()))?;
            rustix::fs::flock(&file, FlockOperation::NonBlockingLockExclusive)
                .map_err(|_| io::Error::other("another program or processor is using it"))?;
            settings.apply(&file)?;
            #[allow(unsafe_code)]
            // SAFETY: a `File` owns its descriptor, and this one is never replaced or lent mutably.
            io::Result::Ok(Self(unsafe { AsyncFd::register(file) }?))
        };
        open().map_err(|error| io::Error::other(format!("cannot open {}: {error}", device.display())))
    }

    /// Waits for at least one byte. It is safe to cancel.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.async_io(Interest::READABLE, |mut file| file.read(buffer)).await? {
            0 => Err(io::Error::other("the device is gone")),
            length => Ok(length),
        }
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.0.async_io(Interest::WRITABLE, |mut file| file.write(bytes)).await?..];
        }
        Ok(())
    }

    /// Forgets what has arrived and was not read.
    pub fn discard_input(&self) -> io::Result<()> {
        Ok(termios::tcflush(&self.0, QueueSelector::IFlush)?)
    }
}

//! A command's standard streams. It gets a pipe or a terminal of its own, and never a file or socket of the host.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};

use kule_engine::Stream;

#[derive(Default)]
pub struct Pipes {
    outputs: Vec<JoinHandle<io::Result<()>>>,
    input: Option<FileInput>,
}

/// Stdin is a file, so what the command does not read can be left for the next one.
struct FileInput {
    file: File,
    unread: PipeReader,
    is_over: Arc<AtomicBool>,
}

impl Pipes {
    /// Also returns how each stream is given, and the descriptors of those that are passed.
    pub fn open() -> io::Result<(Self, [Stream; 3], Vec<OwnedFd>)> {
        let (mut pipes, mut stdio, mut passed) =
            (Self::default(), [Stream::Passed; 3], Vec::<OwnedFd>::new());
        let mut last_output = None;
        for (number, fd) in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]
            .into_iter()
            .enumerate()
        {
            let file = File::from(fd.try_clone_to_owned()?);
            let found = file.metadata()?;
            if file.is_terminal() {
                stdio[number] = Stream::Terminal;
            } else if found.file_type().is_char_device()
                && found.rdev() == std::fs::metadata("/dev/null")?.rdev()
            {
                stdio[number] = Stream::Null;
            } else if found.file_type().is_fifo() {
                passed.push(file.into());
            } else if number == 0 {
                passed.push(pipes.feed(file, found.is_file())?);
            } else if let Some(shared) =
                passed.last().filter(|_| last_output == Some((found.dev(), found.ino())))
            {
                // One pipe for both keeps their order.
                passed.push(shared.try_clone()?);
            } else {
                last_output = Some((found.dev(), found.ino()));
                passed.push(pipes.drain(file)?);
            }
        }
        Ok((pipes, stdio, passed))
    }

    /// Waits until all output is written. Call it when the command has ended.
    pub fn finish(self) -> io::Result<()> {
        if let Some(FileInput { mut file, mut unread, is_over }) = self.input {
            is_over.store(true, SeqCst);
            let length = io::copy(&mut unread, &mut io::sink())?;
            file.seek_relative(-(length as i64))?;
        }
        self.outputs
            .into_iter()
            .try_for_each(|output| crate::console::unless_unread(output.join().unwrap_or(Ok(()))))
    }

    fn feed(&mut self, mut from: File, can_seek: bool) -> io::Result<OwnedFd> {
        let ((reader, mut writer), is_over) = (io::pipe()?, Arc::new(AtomicBool::new(false)));
        if can_seek {
            self.input = Some(FileInput {
                file: from.try_clone()?,
                unread: reader.try_clone()?,
                is_over: is_over.clone(),
            });
        }
        thread::Builder::new().spawn(move || {
            pump(&mut from, &mut writer, || (!is_over.load(SeqCst)).then_some(()))
        })?;
        Ok(reader.into())
    }

    fn drain(&mut self, mut to: File) -> io::Result<OwnedFd> {
        let (mut reader, writer) = io::pipe()?;
        self.outputs
            .push(thread::Builder::new().spawn(move || pump(&mut reader, &mut to, || Some(())))?);
        Ok(writer.into())
    }
}

/// Copies until the end of `from`. Whoever shares a descriptor with Kule may have made it non-blocking.
///
/// `turn` is asked before each write, and what it gives is held meanwhile. `None` ends the copying.
pub(super) fn pump<T>(
    from: &mut (impl Read + AsFd),
    to: &mut (impl Write + AsFd),
    turn: impl Fn() -> Option<T>,
) -> io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};
    let patiently = |fd: &dyn AsFd, flags, result: io::Result<usize>| match result {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) =>
        {
            let _ = poll(&mut [PollFd::from_borrowed_fd(fd.as_fd(), flags)], None);
            Ok(None)
        }
        result => result.map(Some),
    };
    let mut chunk = vec![0; 64 << 10];
    loop {
        let read = from.read(&mut chunk);
        let mut rest = match patiently(from, PollFlags::IN, read)? {
            Some(0) => return Ok(()),
            length => &chunk[..length.unwrap_or(0)],
        };
        let turn = turn();
        while !rest.is_empty() {
            let written = to.write(rest);
            rest = &rest[patiently(to, PollFlags::OUT, written)?.unwrap_or(0)..];
        }
        if turn.is_none() {
            return Ok(());
        }
    }
}

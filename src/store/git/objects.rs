//! Reading many objects through one `git cat-file`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout};

use sha2::Digest as _;

use super::Repo;
use crate::error::{Context, Error, Result};
use crate::pure::events::Oid;

/// A larger object reads as empty.
const MAX_OBJECT_BYTES: u64 = 64 << 20;

/// The id of an object that is given whole, header included.
pub fn object_id(object: &[u8], is_sha256: bool) -> Oid {
    if is_sha256 {
        Oid::from_hash(&sha2::Sha256::digest(object))
    } else {
        Oid::from_hash(&sha1::Sha1::digest(object))
    }
}

pub struct Objects {
    child: Child,
    answers: BufReader<ChildStdout>,
}

pub struct Object {
    pub kind: String,
    pub content: Vec<u8>,
    pub is_too_large: bool,
}

impl Objects {
    pub fn open(repo: &Repo) -> Result<Self> {
        let mut child = repo.git_on_objects().args(["cat-file", "--batch"]).spawn()?;
        let answers = BufReader::new(child.stdout.take().ok_or_else(|| Error::failure("git has no output"))?);
        Ok(Self { child, answers })
    }

    /// `name` is an object id, or `TREE:PATH`.
    pub fn get(&mut self, name: &str) -> Result<Option<Object>> {
        if name.contains('\n') {
            return Ok(None);
        }
        self.ask(name).or_fail("cannot read from git cat-file")
    }

    pub fn has(&mut self, id: &Oid) -> Result<bool> {
        Ok(self.get(id.as_str())?.is_some())
    }

    /// The file at `path` in a tree or commit.
    pub fn file(&mut self, tree: &Oid, path: &str) -> Result<Option<Vec<u8>>> {
        match self.get(&format!("{tree}:{path}"))? {
            Some(object) if object.is_too_large => Err(Error::input(format!("{path} is too large to read"))),
            found => Ok(found.filter(|object| object.kind == "blob").map(|object| object.content)),
        }
    }

    fn ask(&mut self, name: &str) -> io::Result<Option<Object>> {
        let questions = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        questions.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        if self.answers.read_line(&mut header)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut words = header.split_whitespace().rev();
        let (Some(Ok(size)), Some(kind)) = (words.next().map(str::parse::<u64>), words.next()) else {
            return Ok(None);
        };
        let is_too_large = size > MAX_OBJECT_BYTES;
        let mut content = vec![0; if is_too_large { 0 } else { size as usize }];
        self.answers.read_exact(&mut content)?;
        io::copy(&mut (&mut self.answers).take(size + 1 - content.len() as u64), &mut io::sink())?;
        Ok(Some(Object { kind: kind.to_owned(), content, is_too_large }))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}

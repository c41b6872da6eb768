//! The rules, and their file.

use std::path::{Component, Path, PathBuf};

/// Writing is confined to places for data, since a file in many others becomes a program: a cron job, a unit, a profile.
const DEFAULTS: &str = "
    read /
    deny /dev
    deny /etc/shadow
    deny /etc/ssh
    deny /root/.ssh
    write /data
    write /media
    write /mnt
    write /srv
    write /tmp
    write /var/log
    write /var/tmp
    env HOSTNAME
    env MINIFI_HOME
    env TZ";

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    /// As a key or certificate for TLS, which does not show the file to the flow.
    Tls,
    Read,
    /// Also to make, rename and delete.
    Write,
}

#[derive(Clone, Debug, Default)]
pub struct Policy {
    rules: Vec<(PathBuf, Access)>,
    /// The agent's own places. No rule reaches into them.
    reserved: Vec<(PathBuf, Access)>,
    variables: Vec<String>,
    programs: bool,
}

impl Policy {
    /// The defaults, followed by the lines of `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut policy = Self::default();
        for (line, number) in DEFAULTS.lines().zip(1..).chain(text.trim_start_matches('\u{feff}').lines().zip(1..)) {
            policy.add(line.trim()).map_err(|cause| format!("line {number}: {cause}"))?;
        }
        Ok(policy)
    }

    fn add(&mut self, line: &str) -> Result<(), String> {
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (word, rest) = (word.to_ascii_lowercase(), rest.trim());
        let mut rule = |access| {
            let path = Some(Path::new(rest)).filter(|path| path.is_absolute());
            self.rules.push((resolve(path.ok_or_else(|| format!("`{word}` needs an absolute path"))?), access));
            Ok(())
        };
        match &*word {
            "deny" => return rule(Access::None),
            "read" => return rule(Access::Read),
            "write" => return rule(Access::Write),
            "env" if !rest.is_empty() => self.variables.push(rest.to_owned()),
            "allow" if rest.eq_ignore_ascii_case("programs") => self.programs = true,
            _ if line.is_empty() || line.starts_with('#') => {}
            _ => return Err("expected `read PATH`, `write PATH`, `deny PATH`, `env NAME` or `allow programs`".into()),
        }
        Ok(())
    }

    /// Gives flows just this access to one of the agent's own places, whatever the rules say.
    pub fn reserve(&mut self, path: &Path, access: Access) {
        self.reserved.push((resolve(path), access));
    }

    pub fn access(&self, path: &Path) -> Access {
        let target = self.access_to(&resolve(path));
        // Replacing or deleting a link changes the directory that it is in.
        match path.parent().zip(path.file_name()).filter(|_| target == Access::Write && path.is_symlink()) {
            Some((parent, name)) => self.access_to(&resolve(&Path::new(".").join(parent)).join(name)).max(Access::Read),
            None => target,
        }
    }

    fn access_to(&self, path: &Path) -> Access {
        // Through these a process can read its own memory and environment.
        let in_proc = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next()?.to_str());
        if in_proc.is_some_and(|name| name == "kcore" || name.parse::<u32>().is_ok()) {
            return Access::None;
        }
        let nearest = |rules: &[(PathBuf, Access)]| {
            let above = rules.iter().filter(|(top, _)| path.starts_with(top));
            above.max_by_key(|(top, _)| top.as_os_str().len()).map(|(_, access)| *access)
        };
        let access = nearest(&self.reserved).or_else(|| nearest(&self.rules)).unwrap_or(Access::None);
        // Renaming a directory would carry what is closed inside it out from under its rule.
        let is_closed_below =
            |(place, access): &(PathBuf, Access)| *access < Access::Write && place != path && place.starts_with(path);
        if self.reserved.iter().chain(&self.rules).any(is_closed_below) { access.min(Access::Read) } else { access }
    }

    pub fn allows_programs(&self) -> bool {
        self.programs
    }

    pub(crate) fn shows(&self, variable: &str) -> bool {
        let fits = |name: &String| name.strip_suffix('*').map_or(name == variable, |start| variable.starts_with(start));
        self.variables.iter().any(fits)
    }

    pub(crate) fn writable(&self) -> impl Iterator<Item = &Path> {
        self.rules.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| &**path)
    }
}

/// Where `path` leads, or would once its missing directories were made: absolute, and without links or `..`.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut resolved = PathBuf::new();
        for part in std::path::absolute(path).unwrap_or_default().components() {
            match part {
                Component::ParentDir => _ = resolved.pop(),
                _ => resolved.push(part),
            }
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
        resolved
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_path_reaches_a_reserved_place() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().join(name);
        std::fs::create_dir_all(at("data/assets")).unwrap();
        std::os::unix::fs::symlink(at("data"), at("link")).unwrap();
        let text = format!("\u{feff}# ours\r\nWrite {0}\r\n\r\nread {0}/data/key\nread {0}/in", top.path().display());
        let mut policy = Policy::parse(&text).unwrap();
        policy.reserve(&at("data"), Access::None);
        policy.reserve(&at("data/assets"), Access::Read);
        for name in ["data/key", "link/key", "data/assets/../key", "new/../link/new/key", "./data//key"] {
            assert_eq!(policy.access(&at(name)), Access::None, "{name}");
        }
        let through_proc = format!("/proc/self/root{}", at("data/key").display());
        assert_eq!(policy.access(Path::new(&through_proc)), Access::None);
        assert_eq!(policy.access(Path::new("/proc/self/environ")), Access::None);
        assert_eq!(policy.access(Path::new("/etc/cron.d/job")), Access::Read);
        assert_eq!(policy.access(top.path()), Access::Read);
        let others = ["link/assets/a", "in/a", "database/a"].map(|name| policy.access(&at(name)));
        assert_eq!(others, [Access::Read, Access::Read, Access::Write]);
    }

    #[test]
    fn variables_and_programs_are_closed_until_named() {
        let (closed, open) = (Policy::parse("").unwrap(), Policy::parse("env PLANT_*\nallow programs").unwrap());
        assert!(!closed.shows("PLANT_ID") && !closed.allows_programs());
        assert!(open.shows("PLANT_ID") && !open.shows("PLANT") && open.allows_programs());
        assert_eq!(Policy::parse("\nwrite out").unwrap_err(), "line 2: `write` needs an absolute path");
    }
}

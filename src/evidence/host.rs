//! A host's name or address.

use std::fmt;
use std::net::IpAddr;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::compared::compared_by;

/// It prints as it was read. Tools give a name with or without its domain, so two hosts are equal
/// if their short names are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host(String);

impl Host {
    /// A name without its domain, or a whole address.
    pub fn short(&self) -> &str {
        match self.0.split_once('.') {
            Some((name, _)) if self.0.parse::<IpAddr>().is_err() => name,
            _ => &self.0,
        }
    }
}

impl From<String> for Host {
    fn from(name: String) -> Self {
        Host(name)
    }
}

impl From<&str> for Host {
    fn from(name: &str) -> Self {
        Host(name.into())
    }
}

impl Deref for Host {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

compared_by!(Host, short);

#[cfg(test)]
mod tests {
    use super::Host;

    #[test]
    fn a_domain_does_not_count_and_all_of_an_address_does() {
        assert_eq!(Host::from("cn017.example.org"), Host::from("cn017"));
        assert_eq!(Host::from("3a12.cluster"), Host::from("3a12"));
        assert_ne!(Host::from("cn017"), Host::from("cn018"));
        assert_ne!(Host::from("10.0.0.1"), Host::from("10.0.0.2"));
    }
}

//! Enums that are stored by name, and keep a name that they do not know.

/// A later release, or a site's rule file, may use a name that has no variant: that is `Other`.
/// Values are ordered by name, so the order of the variants means nothing.
macro_rules! named {
    ($(#[$about:meta])* $kind:ident { $($(#[$note:meta])* $variant:ident = $name:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub enum $kind {
            $($(#[$note])* #[serde(rename = $name)] $variant,)+
            #[serde(untagged)]
            Other(String),
        }

        impl $kind {
            #[cfg(test)]
            #[allow(dead_code, reason = "only some are compared with a list elsewhere")]
            pub const NAMES: &[&str] = &[$($name),+];

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)+
                    Self::Other(name) => name,
                }
            }
        }

        impl From<String> for $kind {
            fn from(name: String) -> Self {
                match name.as_str() {
                    $($name => Self::$variant,)+
                    _ => Self::Other(name),
                }
            }
        }

        impl Default for $kind {
            fn default() -> Self {
                Self::Other(String::new())
            }
        }

        super::compared::compared_by!($kind, as_str);

        impl std::fmt::Display for $kind {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(self.as_str())
            }
        }
    };
}
pub(super) use named;

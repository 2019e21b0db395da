//! The one error type of the engine.

use std::any::Any;
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// The items, or else the error.
pub fn spread<T>(items: Result<impl Iterator<Item = T>>) -> impl Iterator<Item = Result<T>> {
    let (items, error) = items.map_or_else(|e| (None, Some(e)), |all| (Some(all), None));
    items.into_iter().flatten().map(Ok).chain(error.map(Err))
}

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// A fault in the user's data or request. R raises it as `millrace_<class>_error`.
    User { class: &'static str, message: String },
    /// A bug: a panic, or a plan that makes no sense.
    Internal(String),
    /// The host is unwinding (an error, an interrupt), or nobody wants the result any more.
    Stopped,
}

impl Error {
    pub fn user(class: &'static str, message: impl Into<String>) -> Self {
        Error::User { class, message: message.into() }
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Error::Internal(message.into())
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Error::Internal(format!("Rust panic: {}", text.unwrap_or("no message")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::User { message, .. } | Error::Internal(message) => f.write_str(message),
            Error::Stopped => f.write_str("The query was stopped."),
        }
    }
}

impl std::error::Error for Error {}

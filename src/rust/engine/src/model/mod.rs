//! Fits linear and generalised linear models in passes over a stream.

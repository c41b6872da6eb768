//! The flow model and its file formats.

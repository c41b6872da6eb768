//! What a weir processor sees.

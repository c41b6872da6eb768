//! HTTP processors and the OAuth2 service.

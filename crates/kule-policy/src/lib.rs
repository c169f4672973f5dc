//! The Cedar schema, the default rules and verdicts.

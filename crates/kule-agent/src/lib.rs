//! Agent profiles and the ACP client.

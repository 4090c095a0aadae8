//! Clients of running engines. They read and generate, and change nothing.

//! tracedb's Model Context Protocol server.

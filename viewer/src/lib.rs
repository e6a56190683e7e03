//! tracedb's web page and HTML report.

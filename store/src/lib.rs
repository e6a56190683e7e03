//! tracedb's SQLite file: runs, blobs, chunks and codecs.

//! The page's files, which are part of the binary.

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../page/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "axis.js",
    "bench-view.js",
    "bench.css",
    "bench.js",
    "controls.js",
    "dom.js",
    "icon.svg",
    "index.html",
    "main.js",
    "panels/differences.js",
    "panels/events.js",
    "panels/machine.js",
    "panels/panels.css",
    "panels/parts.js",
    "panels/signals.js",
    "panels/transcript.js",
    "panels/why.js",
    "runs.js",
    "scenes/dos.js",
    "scenes/littleman.js",
    "scenes/scenes.css",
    "scenes/zmachine.js",
    "shell.css",
    "sql.js",
    "suites.js",
    "theme.css",
    "timeline/lanes.js",
    "timeline/painter.js",
    "timeline/timeline.css",
    "timeline/timeline.js",
];

/// The media type and the text of the file at a request's path.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    let media_type = match name.rsplit('.').next()? {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((media_type, text))
}

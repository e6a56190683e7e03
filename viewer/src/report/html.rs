//! Markup in which a trace's text can only be text.

use std::fmt::{self, Display, Write};

use tracedb_engine::view::shown_whole;

/// Text, escaped wherever it is written: in an element or in a quoted attribute.
pub struct Text<T>(pub T);

impl<T: Display> Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        shown_whole(&self.0.to_string()).chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\'' => f.write_str("&#39;"),
            c => f.write_char(c),
        })
    }
}

/// Like `format!`, but each argument is escaped. The format must capture no variable.
macro_rules! html {
    ($format:literal $(, $text:expr)* $(,)?) => {
        format!($format $(, $crate::report::html::Text(&$text))*)
    };
}
pub(super) use html;

/// A run's name, after a sample of its line.
pub fn side_name(side: usize, name: &str) -> String {
    html!(r#"<span class="side {}">{}</span>"#, ["left", "right"][side], name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn arguments_cannot_become_markup() {
        let page = html!("<p title='{0}'>{0}</p>", "<b x=\"&\">'\x1b");
        let text = "&lt;b x=&quot;&amp;&quot;&gt;&#39;\\u{1b}";
        assert_eq!(page, format!("<p title='{text}'>{text}</p>"));
    }
}

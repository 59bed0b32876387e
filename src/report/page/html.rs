//! Markup that can be made only from literal templates and escaped text.

#[derive(Debug, Clone, Default)]
pub(super) struct Html(String);

/// Like `format!`, but every argument is escaped unless it is already [`Html`]. `concat!` keeps a template from
/// capturing a variable by name, which would go round the escaping.
macro_rules! html {
    ($template:literal $(, $argument:expr)* $(,)?) => {
        $crate::report::page::html::Html::trusted(format!(
            concat!($template)
            $(, $crate::report::page::html::Markup::markup(&$argument))*
        ))
    };
}
pub(super) use html;

pub(super) trait Markup {
    fn markup(&self) -> String;
}

impl<T: std::fmt::Display> Markup for T {
    fn markup(&self) -> String {
        let text = self.to_string();
        let mut escaped = String::with_capacity(text.len());
        for character in text.chars() {
            match character {
                '&' => escaped.push_str("&amp;"),
                '<' => escaped.push_str("&lt;"),
                '>' => escaped.push_str("&gt;"),
                '"' => escaped.push_str("&quot;"),
                '\'' => escaped.push_str("&#39;"),
                other => escaped.push(other),
            }
        }
        escaped
    }
}

impl Markup for Html {
    fn markup(&self) -> String {
        self.0.clone()
    }
}

impl Markup for &Html {
    fn markup(&self) -> String {
        self.0.clone()
    }
}

impl Html {
    /// Only for text that is part of the program.
    pub fn trusted(markup: impl Into<String>) -> Self {
        Self(markup.into())
    }

    /// For the inside of a script element, which only a `<` can end.
    pub fn json(value: &impl serde::Serialize) -> Self {
        Self(serde_json::to_string(value).expect("the data has string keys").replace('<', "\\u003c"))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

pub(super) fn each<T>(items: impl IntoIterator<Item = T>, part: impl FnMut(T) -> Html) -> Html {
    items.into_iter().map(part).collect()
}

pub(super) fn cells<T: Markup>(cells: impl IntoIterator<Item = T>) -> Html {
    each(cells, |cell| html!("<td>{}</td>", cell))
}

/// Each row is given as its cells. With no rows there is no table.
pub(super) fn table<T: Markup>(
    class: &str,
    columns: impl IntoIterator<Item = T>,
    rows: impl IntoIterator<Item = Html>,
) -> Html {
    let rows = each(rows, |row| html!("<tr>{}</tr>", row));
    if rows.is_empty() {
        return rows;
    }
    let head = each(columns, |column| html!("<th>{}</th>", column));
    html!(
        "<div class='scroll'><table class='{}'><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>",
        class,
        head,
        rows
    )
}

pub(super) fn note(text: impl Markup) -> Html {
    html!("<p class='note'>{}</p>", text)
}

/// With commas between the thousands.
pub(super) fn number(value: impl ToString) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_escaped_once_and_markup_never() {
        let inner = html!("<b title='{}'>{}</b>", "'\"", "<i>&");
        assert_eq!(html!("<p>{}</p>", inner).0, "<p><b title='&#39;&quot;'>&lt;i&gt;&amp;</b></p>");
        assert_eq!(Html::json(&"</script>").0, r#""\u003c/script>""#);
        assert_eq!([number(999), number(1_234_567)], ["999", "1,234,567"]);
    }
}

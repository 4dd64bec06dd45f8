//! Names with wildcards.

/// Whether `name` matches `pattern`, in which `wildcard` stands for any run of characters.
pub fn glob(pattern: &str, wildcard: char, name: &str) -> bool {
    // Each object's group is tried against hundreds of patterns, and this rules out most.
    if pattern.chars().next().is_some_and(|first| first != wildcard && !name.starts_with(first)) {
        return false;
    }
    let Some((prefix, rest)) = pattern.split_once(wildcard) else { return pattern == name };
    let (middle, suffix) = rest.rsplit_once(wildcard).unwrap_or(("", rest));
    let between = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix));
    between.is_some_and(|between| {
        middle.split(wildcard).try_fold(between, |left, part| Some(left.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn agrees_with_a_regular_expression(pattern in "[ab*]{0,6}", name in "[ab]{0,6}") {
            let expression = regex::Regex::new(&format!("^{}$", pattern.replace('*', ".*"))).unwrap();
            prop_assert_eq!(super::glob(&pattern, '*', &name), expression.is_match(&name));
        }
    }
}

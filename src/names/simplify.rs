//! Strips the parts of a demangled name on which tools and builds disagree.

use std::borrow::Cow;

const OPERATOR: &str = "operator";

/// `Grid::at(int) const [clone .cold]` becomes `Grid::at`.
pub fn without_parameters(name: &str) -> &str {
    let mut name = name.trim();
    while let Some((rest, _)) = name.rsplit_once(" [clone ") {
        name = rest;
    }
    let mut head = name;
    while let Some(rest) =
        ["const", "volatile", "&", " "].iter().find_map(|word| head.strip_suffix(word))
    {
        head = rest;
    }
    match opening_parenthesis(head).and_then(|at| head.get(..at)) {
        Some(rest) if !rest.is_empty() && !rest.trim_end().ends_with(OPERATOR) => rest.trim_end(),
        _ => name,
    }
}

/// Where the parenthesis that ends `text` opens.
fn opening_parenthesis(text: &str) -> Option<usize> {
    let mut depth = 1usize;
    text.strip_suffix(')')?.bytes().rposition(|byte| {
        match byte {
            b')' => depth += 1,
            b'(' => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

/// Replaces each outermost list of template arguments with `mark`.
pub fn without_templates<'a>(name: &'a str, mark: &str) -> Cow<'a, str> {
    // `<module>`, Java's `A.<clinit>` and Rust's `<T as Trait>::f` are names, not arguments.
    if !name.contains('<') || name.starts_with('<') || name.contains(".<") {
        return name.into();
    }
    let mut short = String::new();
    let mut depth = 0usize;
    for (at, character) in name.char_indices() {
        let before = name.get(..at).unwrap_or_default();
        let in_operator = || {
            ["", "<", ">", "-", "<="]
                .iter()
                .any(|sign| before.strip_suffix(sign).is_some_and(|rest| rest.ends_with(OPERATOR)))
        };
        match character {
            '<' if !in_operator() => {
                if depth == 0 {
                    short.truncate(short.trim_end().len());
                    short.push_str(mark);
                }
                depth += 1;
            }
            '>' if !in_operator() && depth > 0 => depth -= 1,
            _ if depth == 0 => short.push(character),
            _ => {}
        }
    }
    short.into()
}

/// The name that rules and fingerprints compare: no template arguments, ABI tags, inline
/// namespaces or leading underscores, and none of glibc's prefixes for internal aliases.
pub fn bare(name: &str) -> Cow<'_, str> {
    fn unprefixed(name: &str) -> &str {
        name.strip_prefix("__GI_").unwrap_or(name).trim_start_matches('_')
    }
    if !name.bytes().any(|byte| matches!(byte, b'<' | b':' | b'[')) {
        return unprefixed(name).into();
    }
    let mut name = without_templates(name, "").into_owned();
    for noise in ["[abi:cxx11]", "__1::", "__cxx11::", "(anonymous namespace)::"] {
        name = name.replace(noise, "");
    }
    unprefixed(&name).to_owned().into()
}

/// The standard's spelling of an MPI call, from its profiling or Fortran name (`pmpi_allreduce_f08`).
pub fn mpi_call(bare: &str) -> Option<String> {
    let name = bare.strip_prefix(['p', 'P', 'o']).unwrap_or(bare);
    name.get(..4).filter(|prefix| prefix.eq_ignore_ascii_case("mpi_"))?;
    let name = name.get(4..)?.trim_end_matches('_').to_ascii_lowercase();
    let binding = ["_f08ts", "_f08", "_f"].iter().find_map(|suffix| name.strip_suffix(suffix));
    // Of Open MPI's `ompi_` names, only the Fortran bindings are calls.
    let name = if bare.starts_with('o') { binding? } else { binding.unwrap_or(&name) };
    let (initial, rest) = name.split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", initial.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_go_and_call_operators_stay() {
        assert_eq!(without_parameters("Grid::at(int, void (*)()) const [clone .cold]"), "Grid::at");
        assert_eq!(without_parameters("Less::operator()(int) const"), "Less::operator()");
        assert_eq!(without_parameters("Less::operator()"), "Less::operator()");
        assert_eq!(without_parameters("(anonymous namespace)::run"), "(anonymous namespace)::run");
    }

    #[test]
    fn every_binding_of_an_mpi_call_has_one_name() {
        for name in ["PMPI_Allreduce", "mpi_allreduce_", "pmpi_allreduce_f08", "ompi_allreduce_f"] {
            assert_eq!(mpi_call(name).as_deref(), Some("MPI_Allreduce"));
        }
        assert_eq!(mpi_call("ompi_request_wait"), None);
    }

    #[test]
    fn templates_go_and_comparison_operators_stay() {
        assert_eq!(
            without_templates("std::map<int, std::less<int> >::find", "<…>"),
            "std::map<…>::find"
        );
        assert_eq!(without_templates("std::operator< <char>", ""), "std::operator<");
        assert_eq!(without_templates("Ptr<T>::operator->", ""), "Ptr::operator->");
        assert_eq!(bare("__GI___libc_free"), "libc_free");
    }
}

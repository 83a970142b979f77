//! Turns a linker's symbol into the name that the programmer wrote.

use super::simplify::without_parameters;

/// Longer symbols are left as they are; a demangler's work can grow much faster than its input.
const LONGEST_SYMBOL: usize = 16 << 10;

/// C++, Rust and Fortran (gfortran, Intel, flang) names, qualified and without parameters.
/// Anything else loses only its symbol version and the suffix of a compiler's clone.
pub fn demangle(symbol: &str) -> String {
    if symbol.len() > LONGEST_SYMBOL {
        return symbol.into();
    }
    let symbol = without_version(symbol);
    rust(symbol).or_else(|| cpp(symbol)).unwrap_or_else(|| {
        let symbol = without_clone_suffix(symbol);
        fortran(symbol).unwrap_or_else(|| symbol.into())
    })
}

/// A symbol as an ELF file has it.
pub fn demangled(symbol: &[u8]) -> String {
    demangle(&String::from_utf8_lossy(symbol))
}

/// `poll@@GLIBC_2.2.5`; a stub's `poll@plt` stays, as it is not `poll`.
fn without_version(symbol: &str) -> &str {
    match symbol.split_once('@') {
        Some((name, version)) if !name.is_empty() && version != "plt" => name,
        _ => symbol,
    }
}

fn without_clone_suffix(symbol: &str) -> &str {
    let suffixes =
        [".cold", ".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm.", ".localalias"];
    let end = suffixes.iter().filter_map(|suffix| symbol.find(suffix)).min();
    end.and_then(|end| symbol.get(..end)).unwrap_or(symbol)
}

/// Rust's older scheme is valid C++ too, and differs by the hash that ends it.
fn rust(symbol: &str) -> Option<String> {
    let hashed = symbol.starts_with("_ZN") && symbol.contains("17h");
    let name =
        rustc_demangle::try_demangle(symbol).ok().filter(|_| hashed || symbol.starts_with("_R"))?;
    Some(format!("{name:#}"))
}

fn cpp(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = cpp_demangle::Symbol::new(without_clone_suffix(symbol)).ok()?;
    let mut name = Bounded(String::new());
    parsed.structured_demangle(&mut name, &options).ok()?;
    // cpp_demangle leaves a comma before an empty parameter pack.
    Some(without_parameters(&name.0).replace(", >", ">"))
}

/// Substitutions let a short symbol stand for an exponentially long name.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 4 * LONGEST_SYMBOL { Err(std::fmt::Error) } else { Ok(()) }
    }
}

fn fortran(symbol: &str) -> Option<String> {
    let is_lower = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    if let Some((module, procedure)) =
        symbol.strip_prefix("__").and_then(|name| name.split_once("_MOD_"))
    {
        return Some(format!("{module}::{procedure}"));
    }
    if let Some(scopes) = symbol.strip_prefix("_Q").filter(|rest| rest.starts_with(['M', 'P', 'F']))
    {
        // flang tags each scope with a capital: M module, S submodule, F host, P procedure.
        let names: Vec<&str> =
            scopes.split(['M', 'S', 'F', 'P']).filter(|name| !name.is_empty()).collect();
        return (!names.is_empty() && names.iter().all(|name| is_lower(name)))
            .then(|| names.join("::"));
    }
    // Intel writes `module_mp_name_` and `host_IP_name_`; every compiler writes `external_`.
    let name = symbol.replace("_IP_", "_mp_");
    let name = name.strip_suffix('_').filter(|name| is_lower(name) && !name.ends_with('_'))?;
    Some(name.replace("_mp_", "::"))
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn each_compilers_symbols_become_source_names() {
        for (symbol, name) in [
            ("_ZN4flow9WallModel5applyERNS_5PatchE", "flow::WallModel::apply"),
            ("_ZNK3eos5Table11interpolateEd.cold", "eos::Table::interpolate"),
            ("_ZN4core9panicking5panic17h0123456789abcdefE", "core::panicking::panic"),
            ("_RNvCs1234_6solver4step", "solver::step"),
            ("__solver_MOD_step", "solver::step"),
            ("solver_mp_step_", "solver::step"),
            ("_QMsolverPstep", "solver::step"),
            ("step_", "step"),
            ("MAIN__", "MAIN__"),
            ("poll@@GLIBC_2.2.5", "poll"),
            ("relax.constprop.0", "relax"),
        ] {
            assert_eq!(demangle(symbol), name);
        }
    }
}

//! Makes plain the spaces and quotes that editors, mail and web pages put in.

pub fn mend(text: &mut String) {
    if text.is_ascii() {
        return;
    }
    let mut mended = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            // List archives show a no-break space as this letter, with or without the space.
            'Â' if !characters.peek().is_some_and(|next| next.is_lowercase()) => {
                characters.next_if_eq(&'\u{a0}');
                mended.push(' ');
            }
            '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' => mended.push(' '),
            '\u{80}'..='\u{9f}' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}' => {}
            '‘' | '’' => mended.push('\''),
            '“' | '”' => mended.push('"'),
            _ => mended.push(character),
        }
    }
    *text = mended;
}

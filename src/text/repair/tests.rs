//! Each kind of damage, from the user's bytes to the repaired lines.

use std::sync::LazyLock;

use crate::evidence::Line;
use crate::text::{Vocabulary, Wanted};

static KNOWN: LazyLock<Vocabulary> =
    LazyLock::new(|| crate::rules::load(&[]).unwrap().vocabulary());

fn lines(text: impl AsRef<[u8]>) -> Vec<Line> {
    super::whole(
        (1..).zip(text.as_ref().split(|byte| *byte == b'\n').map(<[u8]>::to_vec)),
        &KNOWN,
        crate::text::readers::opens_record,
    )
}

/// Each line as `NUMBER TEXT`.
fn numbered(text: impl AsRef<[u8]>) -> Vec<String> {
    lines(text).iter().map(|line| format!("{} {}", line.number, line.text)).collect()
}

/// Each line as `RANK HOST PID|TEXT`, with `-` for what is unknown.
fn labelled(text: &str) -> Vec<String> {
    let show = |value: Option<String>| value.unwrap_or("-".into());
    let number = |value: Option<u32>| show(value.map(|value| value.to_string()));
    let show_line = |line: Line| {
        format!(
            "{} {} {}|{}",
            number(line.rank),
            show(line.host.as_deref().map(String::from)),
            number(line.pid),
            line.text
        )
    };
    lines(text).into_iter().map(show_line).collect()
}

#[test]
fn quoting_goes_and_indents_stay() {
    let lines = lines("She wrote:\n> > Traceback:\n> >   File \"a.py\"\n>\n>> KeyError: 1");
    let seen: Vec<_> =
        lines.iter().map(|line| (line.number, line.indent, line.text.as_str())).collect();
    assert_eq!(
        seen,
        [
            (1, 0, "She wrote:"),
            (2, 0, "Traceback:"),
            (3, 2, "File \"a.py\""),
            (5, 0, "KeyError: 1")
        ]
    );
}

#[test]
fn a_templates_closing_bracket_is_not_a_quote_mark() {
    let frame = "Hello\n> #0 0x1 in set<pair<a, b>\n> >::find (this=0x0) at set.h:3";
    assert_eq!(numbered(frame)[1], "2 #0 0x1 in set<pair<a, b> >::find (this=0x0) at set.h:3");
}

#[test]
fn html_goes_and_what_only_looks_like_it_stays() {
    let mail = "<font size=2>#0 f<b> (p=&lt;optimized\nout&gt;)</font>\n<br><font\nsize=2>in <module></font><br>\n&nbsp;a &amp;&amp; b<br>";
    assert_eq!(numbered(mail), ["1 #0 f<b> (p=<optimized out>)", "3 in <module>", "5 a && b"]);
}

#[test]
fn one_line_of_html_does_not_join_a_log() {
    let log = "fetching\n<h1>Not Found</h1><br>\nstep 1\nstep 2\nKilled";
    assert_eq!(numbered(log), ["1 fetching", "2 Not Found", "3 step 1", "4 step 2", "5 Killed"]);
}

#[test]
fn stray_bytes_are_replaced_and_odd_spaces_and_quotes_made_plain() {
    assert_eq!(numbered(b"Processus arr\xeat\xe9"), ["1 Processus arr\u{fffd}t\u{fffd}"]);
    assert_eq!(numbered("#0Â\u{a0} arrêtéÂÂÂ ‘x’ Âge"), ["1 #0 arrêté 'x' Âge"]);
}

#[test]
fn quoted_printable_is_decoded_only_where_it_was_used() {
    let mail = "Content-Transfer-Encoding: quoted-printable\n\nsi_addr=3D0x1=\n0 =C3=A9\nend";
    assert_eq!(numbered(mail)[1..], ["3 si_addr=0x10 é", "5 end"]);
    assert_eq!(numbered("n=10 m=3D"), ["1 n=10 m=3D"]);
}

#[test]
fn colours_go_whether_real_or_shown() {
    assert_eq!(
        numbered("\x1b[1;31mbad\x1b[0m \x1b]0;title\x07x\r\n^[[33mf^[[m [31mred[0m\n[10min]"),
        ["1 bad x", "2 f red", "3 [10min]"]
    );
}

#[test]
fn a_message_after_a_progress_bar_is_a_line_of_its_own() {
    let seen = labelled("\r 1%|#| 1/9 [0:01]\r 2%|#| 2/9 [0:02][rank2]: KeyError: 1");
    assert_eq!(seen, ["- - -|2%|#| 2/9 [0:02]", "2 - -|KeyError: 1"]);
}

#[test]
fn pager_prompts_and_fences_go_even_from_inside_a_frame() {
    let paste = "```console\n#3 0x1 in f (a=1,\n---Type <return> to continue, or q <return> to\nquit---\n    b=2) at f.c:3\n```";
    assert_eq!(numbered(paste), ["2 #3 0x1 in f (a=1, b=2) at f.c:3"]);
}

#[test]
fn frames_that_are_whole_take_nothing_from_the_next_row() {
    let log = "#0 0x1 in main ()\nlost contact at net.c:12\n#0 0x2 poll\n    ./poll.c:29:10\n#1 0x3 in f\n\tat f.f90:3";
    assert_eq!(lines(log).len(), 6);
}

#[test]
fn a_wrapped_line_is_joined_and_remembers_where() {
    let log = "./flow: error while loading shared libraries: libx.so: cannot open shared\nobject file: No such file or directory\nsrun: error: n1: task 0: Exited with exit code 127";
    let lines = lines(log);
    assert_eq!(lines.iter().map(|line| line.number).collect::<Vec<_>>(), [1, 3]);
    assert_eq!(&lines[0].text[lines[0].joints[0]..], "object file: No such file or directory");
}

#[test]
fn a_log_with_longer_lines_was_not_wrapped() {
    let log = format!("{}\n{}\nnext step", "word ".repeat(30), "text ".repeat(15));
    assert_eq!(lines(log).len(), 3);
}

#[test]
fn a_terminals_wrap_is_joined_in_mid_word() {
    let whole = format!("mpirun noticed {} exited on signal 11", "x".repeat(60));
    assert_eq!(numbered(format!("{}\n{}", &whole[..80], &whole[80..])), [format!("1 {whole}")]);
}

#[test]
fn lost_line_breaks_come_back_at_the_starts_of_records() {
    let paste = "me@n1:~/run$ nm ./solver | grep grid_ U grid_init 0000000000004040 B grid_size 0000000000004048 D grid_rank \
                 3: giving up on the grid after two attempts srun: error: n1: task 3: Aborted";
    let expected = [
        "- - -|me@n1:~/run$ nm ./solver | grep grid_",
        "- - -|U grid_init",
        "- - -|0000000000004040 B grid_size",
        "- - -|0000000000004048 D grid_rank",
        "3 - -|giving up on the grid after two attempts",
        "- - -|srun: error: n1: task 3: Aborted",
    ];
    assert_eq!(labelled(paste), expected);
}

#[test]
fn a_log_in_a_json_string_gets_its_lines_back() {
    let json = format!(
        r#"{{"log": "{}\nTraceback:\n  File \"a.py\"\nKeyError: 1\n"}}"#,
        "step ".repeat(40)
    );
    assert_eq!(numbered(json)[1..4], ["1 Traceback:", "1 File \"a.py\"", "1 KeyError: 1"]);
}

#[test]
fn line_numbers_and_a_code_blocks_indent_go() {
    for paste in ["     1\t[n1:00345] a\n     2\t  b", "    [n1:00345] a\n      b"] {
        let seen: Vec<_> = lines(paste).iter().map(|line| (line.pid, line.indent)).collect();
        assert_eq!(seen, [(Some(345), 0), (None, 2)], "{paste}");
    }
}

#[test]
fn each_launchers_label_moves_into_fields() {
    let cases = [
        (" 12: oops", "12 - -|oops"),
        ("[12] oops", "12 - -|oops"),
        ("[1,12]<stderr>:[n1:00345] [ 1] [1,12]<stderr>:/lib/x.so", "12 n1 345|[ 1] /lib/x.so"),
        ("[prterun-n1-77@1,12]<stdout>: oops", "12 - -|oops"),
        ("[1,12][n1:8812]<stderr>: oops", "12 n1 8812|oops"),
        ("[12]<stderr>: oops", "12 - -|oops"),
        ("[Wed Mar  4 10:15:42 2026][12]<stderr>: oops", "12 - -|oops"),
        ("0: [2026-03-04T10:15:42.118] error: oops", "- - -|[2026-03-04T10:15:42.118] error: oops"),
        ("nid0419.example.org 12: oops", "12 nid0419.example.org -|oops"),
        ("0: [rank12]: oops", "12 - -|oops"),
        ("[12]PETSC ERROR: oops", "12 - -|[12]PETSC ERROR: oops"),
        ("[n1:944  :0:944] Caught", "- n1 944|[n1:944 :0:944] Caught"),
        ("[n1][[5,1],12][btl.c:1:f] oops", "12 n1 -|[n1][[5,1],12][btl.c:1:f] oops"),
        ("0: slurmstepd: error: oops", "- - -|slurmstepd: error: oops"),
        ("May  7 21:02:19 n1 kernel: [ 811.603318] oops", "- n1 -|oops"),
    ];
    for (line, expected) in cases {
        assert_eq!(labelled(line), [expected]);
    }
}

#[test]
fn a_parallel_shells_hosts_are_labels_and_a_programs_name_is_not() {
    assert_eq!(labelled("n01: a\nn01: b\nn02: a\nn02: b")[2], "- n02 -|a");
    assert_eq!(labelled("md5: a\nmd5: b\nmd5: c\nmd5: d")[2], "- - -|md5: c");
}

#[test]
fn frames_symbols_steps_and_jobs_are_not_labels() {
    let logs = [
        "   0: rust_begin_unwind\n   1: core::panicking::panic\n   2: main",
        "     7: 0000000000004030     4 OBJECT  GLOBAL DEFAULT   26 grid_rank",
        "100: energy 1.5\n200: energy 1.4\n300: energy 1.3",
        "  [2] parse(r = 0x10), line 261 in \"record.c\"",
        "[1] 6572",
        "step 12: done",
        "[n1:00345] [12] /lib/x.so(+0x1)[0x7f01]",
    ];
    for log in logs {
        assert!(lines(log).iter().all(|line| line.rank.is_none()), "{log}");
    }
}

#[test]
fn processes_that_share_a_line_are_parted() {
    let seen = labelled(
        "[n1:00208] [ 4] [n1:00210] /lib/x.so(+0x1)[0x7f01]\n[n1:00208] Signal: [n1:00210] [ 0] a",
    );
    assert_eq!(
        seen,
        ["- n1 208|[ 4]", "- - -|/lib/x.so(+0x1)[0x7f01]", "- n1 208|Signal:", "- n1 210|[ 0] a"]
    );
}

#[test]
fn the_time_comes_from_a_prefix_or_from_the_message_but_not_from_a_models_date() {
    let time = |text: &str| lines(text).remove(0).time;
    let stamped = [
        "3: [2024-05-07 21:02:19,120] oops",
        "[Tue May  7 21:02:19 2024] oops",
        "*** JOB 1 ON n1 CANCELLED AT 2024-05-07T21:02:19 ***",
        "05/07/2024 21:02:19;0008;pbs_mom;Job;1;kill",
    ];
    for line in stamped {
        assert_eq!(time(line).as_deref(), Some("2024-05-07T21:02:19"), "{line}");
    }
    assert_eq!(time("2024-05-07T21:02:19.1234567Z oops").unwrap(), "2024-05-07T21:02:19Z");
    assert_eq!(time("output step 1850-01-31 23:30:00"), None);
}

#[test]
fn a_very_long_line_keeps_both_its_ends() {
    let line = lines(format!("#0 f<{}> () at f.h:3", "é".repeat(super::LONGEST_LINE))).remove(0);
    assert!(super::was_shortened(&line) && line.text.len() <= super::LONGEST_LINE);
    assert!(line.text.starts_with("#0 f<") && line.text.ends_with("at f.h:3"));
}

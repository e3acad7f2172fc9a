//! `tf-opt` against what TensorFlow printed, which `tools/expectations.py` records, and its command line.

use crate::support::{OPT, Outcome, assert_has, assert_recorded_outputs, run_in, testdata};

fn opt(arguments: &str, stdin: &str) -> Outcome {
    run_in(&testdata("opt"), OPT, arguments, stdin)
}

#[test]
fn every_case_gives_tensorflows_bytes() {
    assert_recorded_outputs(OPT, "opt");
}

#[test]
fn a_pass_that_we_lack_is_an_error() {
    assert_has(&opt("-canonicalize", "").refusal(), "there is no pass or flag '-canonicalize'");
    assert_has(&opt("-pass-pipeline=builtin.module(cse)", "").refusal(), "there is no pass 'cse'");
    assert_has(&opt("-tf-verify-for-export=fast", "").refusal(), "has no option 'fast'");
    assert_has(&opt("-help", "").text(), " -tf-verify-for-export");
}

#[test]
fn verifying_diagnostics_compares_the_messages() {
    let text = |comment: &str| format!("func.func @f() {{\n  // {comment}\n  tf_executor.yield\n}}\n");
    for met in ["expected-error@+1 {{return expected}}", "expected-error-re @below {{invalid {{[a-z.]+}} terminator}}"]
    {
        assert_eq!(opt("-verify-diagnostics", &text(met)).text(), "");
    }
    for (unmet, cause) in [
        ("expected-error@+1 {{another message}}", "expected error \"another message\" was not produced"),
        ("expected-error {{return expected}}", "3:3: error: unexpected error: 'tf_executor.yield' op invalid"),
        ("expected-remark@+1 {{return expected}}", "unexpected error"),
    ] {
        assert_has(&opt("-verify-diagnostics", &text(unmet)).refusal(), cause);
    }
}

#[test]
fn an_unknown_dialect_needs_its_flag() {
    let text = r#""mine.op"() : () -> ()"#;
    assert_has(&opt("", text).refusal(), "'mine.op' op created with unregistered dialect");
    assert_has(&opt("-allow-unregistered-dialect", text).text(), text);
}

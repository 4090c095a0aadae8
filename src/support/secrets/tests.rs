use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn arguments(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

#[test]
fn a_pair_files_secrets_are_starred_in_place_even_if_it_is_broken() {
    for text in [
        r#"args = ["--api-key", "one", "s3cret"]"#,
        "args = [\n  '--admin-api-key', # ours\n  's3cret',\n]",
        "args = [\n  # '--api-key', 's3cret',\n]",
        r#"# env = { DB_PASS = "s3cret" }"#,
        r#"args = ["--api-key=s3cret"]"#,
        r#"args = ["--hf-token s3cret"]"#,
        r#"args = [--api-key, s3cret]"#,
        r#"args = ["--api-key" "s3cret"]"#,
        r#"args = "--port 1 --api-key s3cret""#,
        "args = ['--tp', '2'\nenv = { HF_TOKEN = 's3cret' }",
        r#"token = "s3cret""#,
        r#"HF_TOKEN = "s3cret"#,
        r#"HF_TOKEN = s3cret""#,
        r#"HF_TOKEN "s3cret""#,
        "env.REDIS_PASS = '''\ns3cret'''",
        "export HF_TOKEN=s3cret",
        r#"args = ["-x", "{\"a\": [{\"api_key\": \"a \\\" s3cret\"}]}"]"#,
        r#"args = ['-x', '{"credentials": {"login": "s3cret"}}']"#,
        r#"url = "https://example.com/x?sig=s3cret&jwt=s3cret""#,
        "URL = redis://me:a/b@s3cret@example.com/x",
        "note = 'hf_s3cretABCDEFGHIJKLMNOP'",
    ] {
        let masked = mask(text);
        assert!(!masked.contains("s3cret"), "{masked}");
        assert_eq!(masked.len(), text.len());
    }
    let text = "draft_tokens = 4 # the key is the root\nargs = ['--speculative-token-map=x.pt']";
    assert_eq!(mask(text), text);
}

#[test]
fn only_the_secret_of_an_argument_is_redacted() {
    for (flag, value, expected) in [
        (
            "-x",
            r#"{"redis_pass":"a b","db":2}"#,
            r#"{"redis_pass":"REDACTED","db":2}"#,
        ),
        (
            "-x",
            "{'token': 'abc', 'n': 1}",
            "{'token': 'REDACTED', 'n': 1}",
        ),
        (
            "-x",
            r#"{"apiKeys": ["a", "-bcdef"]}"#,
            r#"{"apiKeys": ["REDACTED", "REDACTED"]}"#,
        ),
        (
            "-x",
            r#"{"auth": {"type": "basic", "as": "me"}}"#,
            r#"{"auth": {"type": "basic", "as": "REDACTED"}}"#,
        ),
        (
            "-x",
            r#"{"a": "{\"pwd\": \"b\"}"}"#,
            r#"{"a": "{\"pwd\": \"REDACTED\"}"}"#,
        ),
        ("-x", r#"["X-Api-Key: abc"]"#, r#"["X-Api-Key: REDACTED"]"#),
        (
            "-x",
            "Server=a;Password=b c;Pool=4",
            "Server=a;Password=REDACTED;Pool=4",
        ),
        (
            "-x",
            "amqp://me:p/w@d@queue:5672/a",
            "amqp://REDACTED@queue:5672/a",
        ),
        ("-x.extra.secret_key", "12", "REDACTED"),
        (
            "--watermark-config",
            r#"{"key": 42, "alpha": 0.1}"#,
            r#"{"key": REDACTED, "alpha": 0.1}"#,
        ),
        ("--ssl-keyfile-pass", "abc", "REDACTED"),
    ] {
        let once = redact_arguments(&arguments(&[flag, value]));
        assert_eq!(once, [flag, expected]);
        assert_eq!(redact_arguments(&once), once);
    }
}

#[test]
fn settings_are_kept_whatever_their_names_have() {
    let words = arguments(&[
        "--speculative-config",
        r#"{"num_speculative_token": 3, "draft_token": "x"}"#,
        "--hf-overrides",
        r#"{"eos_token": "end", "key": "a", "num_key_value_heads": 2, "boi_token": "<i>"}"#,
        "--compilation-config",
        r#"{"pass_config": {"fuse": "all"}, "post_grad_custom_post_pass": "a.b"}"#,
        "--kv-transfer-config",
        r#"{"cache_key": "v2", "auth_mode": "tls", "bytes_token": 4, "url": "tcp://auth:80/a@b"}"#,
        "--bucket-inter-token-latency",
        "0.1",
        "--hicache-storage-key-scheme=flat",
        "--ssl-keyfile",
        "tls.key",
        "--allowed-headers",
        r#"["*"]"#,
        "--allow-credentials",
    ]);
    assert_eq!(without_secret_flags(&words), (words.clone(), Vec::new()));
}

#[test]
fn a_variable_is_a_secret_by_what_it_is_for() {
    for name in "SECRET_KEY_BASE HF_TOKEN_2 GITHUB_PAT REDIS_PASS MYSQL_PWD S3_ACCESS_KEY_ID \
                 PGPASSWORD VLLM_API_KEY SGLANG_ADMIN_API_KEY MY_KEYS API_KEY_MAP OTEL_EXPORTER_OTLP_HEADERS NGROK_AUTHTOKEN"
        .split(' ')
    {
        assert_eq!(redact_value(name, "s3cret"), REDACTED, "{name}");
    }
    for (name, value) in [
        ("VLLM_MULTI_STREAM_GEMM_TOKEN_THRESHOLD", "1048576"),
        ("SGLANG_SIMULATE_ACC_TOKEN_MODE", "fixed"),
        ("SGLANG_LOG_REQUEST_HEADERS", "x-tenant"),
        ("SGLANG_PATCH_TOKENIZER", "on"),
        ("HF_TOKEN_PATH", "run/token"),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes"),
    ] {
        assert_eq!(redact_value(name, value), value);
    }
}

#[test]
fn a_flag_goes_with_all_its_secrets() {
    let words = arguments(&["--api-key", "a", "-bcdef", "-tp", "2", "--hf-token=c", "m"]);
    let (kept, left_out) = without_secret_flags(&words);
    assert_eq!(kept, ["-tp", "2", "m"]);
    assert_eq!(left_out, ["--api-key", "--hf-token"]);
}

#[test]
fn a_sentence_is_kept_unless_it_holds_a_credential() {
    for text in [
        "Basic authentication is off; the bearer of bad news",
        "time to first token: 120ms, key: latency",
        "password: rotated, and --api-key is required",
        "the key 12fd25f77366fa6b3b4b768ec3050bf629380bac, at 90 tokens /s",
        "/health was slow, see hf_overrides_for_the_draft and task-0123456789abcdefghijkl",
    ] {
        assert_eq!(publishable(text), text);
    }
    for (text, expected) in [
        ("use password=abc now", "use password=REDACTED now"),
        ("with --api-key s3cret", "with --api-key REDACTED"),
        (
            "Authorization: Token s3cret",
            "Authorization: Token REDACTED",
        ),
        ("as Basic bWU6cGFzc3dk", "as Basic REDACTED"),
        ("the key is Zk3Lq9Xw2Mv7Rt5Yp1", "the key is REDACTED"),
        ("see:/srv/me/a [/srv/me/b]", "see:.../a [.../b]"),
        (r"see C:\me\notes.txt", "see .../notes.txt"),
    ] {
        assert_eq!(publishable(text), expected);
    }
}

#[test]
fn a_file_holds_a_secret_unless_it_is_only_an_example() {
    for text in [
        r#"{"eos_token": "</s>", "token": null, "password": 31, "pad_token": "end0ftext"}"#,
        r#"OpenAI(api_key="EMPTY", token=token, auth=self.auth, password=db_password)"#,
        "Authorization: Bearer $HF_TOKEN, or token='hf_xxxxxxxxxxxxxxxxxxxxxxxxxx'",
        "{% for key, value in tools %}{% set think_token = '<think>' %}",
    ] {
        assert!(!holds_a_secret(text), "{text}");
    }
    for text in [
        r#"{"use_auth_token": "abcdefgh"}"#,
        r#"{"_name_or_path": "https://me:s3cret@host/a"}"#,
        "port: 1\napi-key: abcdefgh\n",
        "login(\"hf_QwErTyUiOpAsDfGhJkLzXcVbNm\")",
    ] {
        assert!(holds_a_secret(text), "{text}");
        assert!(!holds_a_secret(&redact(text)), "{text}");
        assert!(!holds_a_secret(&mask_excerpt(text)), "{text}");
    }
}

#[test]
fn a_setting_hides_its_folders_and_still_changes_with_them() {
    for text in [
        "/srv/me/My Files/chat.jinja",
        "--download-dir=/srv/me/models/",
        "$X:/srv/me/lib:/opt/lib",
        r#"{"a":"/srv/me/x"}"#,
    ] {
        let cut = with_folders_hashed(text);
        assert!(!cut.contains("srv") && lacks_folders(&cut), "{cut}");
        assert_eq!(with_folders_hashed(&cut), cut);
        assert_ne!(with_folders_hashed(&text.replace("me", "you")), cut);
    }
}

#[test]
fn a_key_variable_or_a_login_is_hidden_however_plain_it_looks() {
    for (name, value) in [
        ("VLLM_PROXY_TOKEN", "s3cret"),
        ("PROMPT_STORE_KEY", "s3cret"),
        ("QUEUE_TOKEN_PROD", "s3cret"),
        ("LDAPPASS", "s3cret"),
        ("LINK_PSK", "s3cret"),
        ("ALL_PROXY", "me:s3cret@gateway:1080"),
        ("STORE_USER", "me:s3cret"),
        ("FETCH", "-s --user me:s3cret"),
        ("STORE", "redis://me:99/s3cret@store.example.com"),
        ("STORE", "amqp://me:a\"s3cret@queue"),
        ("STORE", "Uid=a;Pwd={a}};s3cret};Pool=2"),
        ("EXTRA", "Cookie: a=1; b=2, id=s3cret"),
        (
            "ALERTS",
            "https://example.com/api/webhooks/1/s3cretAbCdEfGh12345",
        ),
    ] {
        let once = redact_value(name, value);
        assert!(!once.contains("s3cret"), "{name}={once}");
        assert_eq!(redact_value(name, &once), once);
    }
    for (name, value) in [
        ("SGLANG_UNIBOOST_ALPHA_US_PER_TOKEN", "0.25"),
        ("SGLANG_MAX_THINK_TOKENS", "16777216"),
        ("TOKEN_ROUTER", "greedy"),
        ("CACHE_BYPASS", "reads"),
        ("RUN_USER", "1000:1000"),
        ("IMAGE", "vllm:v1@sha256:12ab34"),
        (
            "EXTRA",
            r#"{"key_layout": "a", "tensor_key": "b", "fuse_pass": "c"}"#,
        ),
    ] {
        assert_eq!(redact_value(name, value), value);
    }
}

#[test]
fn a_settings_file_holds_a_secret_by_its_keys() {
    for text in [
        "api-key:\n- opensesame\nseed: 1",
        "api_key: |\n  opensesame\nseed: 1",
        "seed = 1\n[store]\npassword = 'opensesame'",
        r#"{"seed": 1, "store": {"password": "opensesame"}}"#,
        "seed=1\nexport STORE_TOKEN=opensesame",
    ] {
        let read = |from, to| SettingsFile::read(&text.replace(from, to));
        let file = SettingsFile::read(text);
        assert!(
            file.may_hold_a_secret && file.surely_holds_a_secret,
            "{text}"
        );
        assert_eq!(read("open", "shut").without_secrets, file.without_secrets);
        assert_ne!(read("1", "2").without_secrets, file.without_secrets);
    }
    for text in [
        "api-key: ${KEY}\nmax-tokens: 4",
        r#"{"password": 31, "eos_token": "end"}"#,
    ] {
        assert!(!SettingsFile::read(text).may_hold_a_secret, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn masking_keeps_every_offset(text in r#"(pwd|--key|://|[é1 =:,@{}\[\]'"\\#\n]){0,20}"#) {
        prop_assert_eq!(mask(&text).len(), text.len());
        prop_assert_eq!(redact(&text).is_empty(), text.is_empty());
    }
}

use crate::deploy::container::tests::{downloaded, fuzzed, lines, started};

fn object(kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{{metadata}}}\n{rest}\n")
}

/// `container` and `rest` are the insides of mappings.
fn pod(container: &str, rest: &str) -> String {
    let spec = format!("spec: {{containers: [{{image: 'IMAGE', {container}}}], {rest}}}");
    object("Pod", "name: chat, namespace: prod", &spec)
}

fn config_map(namespace: &str, data: &str) -> String {
    object(
        "ConfigMap",
        &format!("name: site, namespace: {namespace}"),
        &format!("data: {{{data}}}"),
    )
}

const USES_SITE: &str =
    "envFrom: [{configMapRef: {name: site}, prefix: S_}], args: ['$(S_A)', '$(S_B)']";

#[test]
fn a_variable_is_expanded_as_the_kubelet_does_it() {
    let file = pod(
        "env: [{name: A, value: '$(B)/a'}, {name: B, value: b}, {name: C, value: '$(B)/c'},
           {name: KEY, valueFrom: {secretKeyRef: {name: s, key: k}}},
           {name: GIVEN, valueFrom: {secretKeyRef: {name: s, key: k}}}],
         args: ['$(A)', '$(C)', '$$(B)', '$(date)', '$(KEY)', '$(GIVEN)']",
        "",
    );
    let secret = object("Secret", "name: s", "stringData: {k: hidden}");
    assert_eq!(
        lines(&[("a.yaml", &(file + &secret))]),
        ["chat: $B/a b/c $(B) $(date) $KEY given"]
    );
}

#[test]
fn the_nearest_config_map_of_the_namespace_counts() {
    let server = ("apps/chat/pod.yaml", &*pod(USES_SITE, ""));
    let other = (
        "apps/chat/test.yaml",
        &*config_map("test", "A: test, B: test"),
    );
    let far = ("site.yaml", &*config_map("prod", "A: far, B: far"));
    let blue = ("apps/blue/site.yaml", &*config_map("prod", "A: a, B: blue"));
    let green = (
        "apps/green/site.yaml",
        &*config_map("prod", "A: a, B: green"),
    );
    let generator = "configMapGenerator: [{name: site, literals: [A=\"x\"], envs: [b.env]}]";
    let generated = [
        server,
        blue,
        ("apps/chat/kustomization.yaml", generator),
        ("apps/chat/b.env", "B=y"),
    ];
    assert_eq!(lines(&[server, other]), ["chat: $S_A $S_B ?ConfigMap site"]);
    assert_eq!(lines(&[server, other, far]), ["chat: far far"]);
    assert_eq!(lines(&[server, far, blue]), ["chat: a blue"]);
    assert_eq!(lines(&[server, far, blue, green]), ["chat: a $S_B"]);
    assert_eq!(lines(&generated), ["chat: x y"]);
}

#[test]
fn a_secret_that_comes_later_opens_the_variables_of_its_keys() {
    let sources = "envFrom: [{configMapRef: {name: site}}, {secretRef: {name: s}}]";
    let file =
        pod(&format!("{sources}, args: ['$(A)', '$(B)']"), "") + &config_map("prod", "A: a, B: b");
    let secret = object("Secret", "name: s", "stringData: {B: hidden}");
    assert_eq!(
        lines(&[("a.yaml", &file), ("s.yaml", &secret)]),
        ["chat: a $B"]
    );
}

#[test]
fn an_overlay_that_changes_the_server_is_noted_and_no_other() {
    let file = pod(&format!("name: engine, {USES_SITE}"), "") + &config_map("prod", "A: a, B: b");
    let operation = |name: &str, path: &str| {
        format!(
            "patches: [{{target: {{name: {name}}}, patch: '[{{op: add, path: /spec/containers/0/{path}, value: x}}]'}}]"
        )
    };
    let merge = |container: &str| {
        format!(
            "patches: [{{patch: '{{kind: Pod, metadata: {{name: chat}}, spec: {{containers: [{{{container}}}]}}}}'}}]"
        )
    };
    for (change, is_noted) in [
        ("images: [{name: vllm/vllm-openai, newTag: v0.20.0}]", true),
        (
            "images: [{name: vllm/vllm-openai, newTag: v0.24.0}, {name: nginx, newTag: a}]",
            false,
        ),
        ("configMapGenerator: [{name: site, behavior: merge}]", true),
        (
            "configMapGenerator: [{name: other, behavior: merge}]",
            false,
        ),
        (&operation("chat", "args/0"), true),
        (&operation("other", "args/0"), false),
        (&operation("chat", "resources"), false),
        (&merge("name: engine, env: [{name: A}]"), true),
        (&merge("name: proxy, image: nginx"), false),
        (
            &merge("name: engine, livenessProbe: {exec: {command: [x]}}"),
            false,
        ),
        ("patchesStrategicMerge: [patch.yaml]", true),
    ] {
        let files = [
            ("base/a.yaml", &*file),
            ("base/kustomization.yaml", "resources: [a.yaml]"),
            (
                "prod/kustomization.yaml",
                &format!("resources: [../base]\n{change}"),
            ),
            ("prod/patch.yaml", &config_map("prod", "A: other")),
        ];
        let note = if is_noted {
            " ?kustomize build ./prod"
        } else {
            ""
        };
        assert_eq!(lines(&files), [format!("chat: a b{note}")], "{change}");
    }
}

#[test]
fn a_volume_has_only_the_keys_that_it_lists() {
    let file = pod(
        "args: [m], volumeMounts: [{name: c, mountPath: /c}, {name: w, mountPath: /w, subPath: v1}]",
        "volumes: [{name: c, configMap: {name: site, items: [{key: a, path: in/a.yaml}]}},
           {name: w, persistentVolumeClaim: {claimName: weights}}]",
    ) + &config_map("prod", "a: one, b: two");
    let place = &started(&[("a.yaml", &file)]).unwrap()[0].process.place;
    assert_eq!(place.read("/c/in/a.yaml").unwrap(), "one");
    assert_eq!((place.read("/c/a"), place.read("/c/b")), (None, None));
    assert_eq!(
        place.names_of("/w/chat"),
        ["/w/chat", "pvc://weights/v1/chat"]
    );
}

#[test]
fn an_init_container_says_what_a_shared_volume_holds() {
    let file = pod(
        "args: [/models/chat], volumeMounts: [{name: m, mountPath: /models}]",
        "volumes: [{name: m, emptyDir: {}}], initContainers: [
           {image: a, args: ['hf://acme/chat:v1', /out/chat], volumeMounts: [{name: m, mountPath: /out}]},
           {image: b, command: [sh, -c, '[ -d /in/draft ] || hf download acme/draft --local-dir /in/draft'],
            volumeMounts: [{name: m, mountPath: /in}]}]",
    );
    assert_eq!(
        downloaded(&[("a.yaml", &file)], "/models/chat"),
        "acme/chat@v1"
    );
    assert_eq!(
        downloaded(&[("a.yaml", &file)], "/models/draft"),
        "acme/draft@"
    );
    assert_eq!(downloaded(&[("a.yaml", &file)], "/out/chat"), "Unknown");
}

#[test]
fn a_leader_keeps_its_workers_and_other_parts_get_names() {
    let one =
        |model: &str| format!("{{containers: [{{name: main, image: 'IMAGE', args: [{model}]}}]}}");
    let [a, b, c] = ["a", "b", "c"].map(one);
    let read = |spec: String| {
        let all = started(&[("a.yaml", &object("Any", "name: x", &spec))]).unwrap();
        Vec::from_iter(
            all.into_iter()
                .map(|one| (one.name.unwrap(), one.copies.len())),
        )
    };
    let named = |name: &str, copies| (name.to_owned(), copies);
    assert_eq!(
        read(format!(
            "spec: {{leaderTemplate: {a}, workerTemplate: {b}}}"
        )),
        [named("x", 1)]
    );
    assert_eq!(
        read(format!(
            "spec: {{template: {a}, worker: {b}, prefill: {{template: {c}}}}}"
        )),
        [named("x/decode", 1), named("x/prefill", 0)]
    );
    assert_eq!(
        read(format!("spec: {{services: {{worker: {a}, prefill: {b}}}}}")),
        [named("x/worker", 0), named("x/prefill", 0)]
    );
    let twice = pod("args: [a]", "") + &pod("args: [b]", "").replace("prod", "test");
    assert_eq!(
        lines(&[("a.yaml", &twice)]),
        ["prod/chat: a", "test/chat: b"]
    );
}

#[test]
fn templates_and_patches_are_not_servers() {
    let whole = pod("command: [vllm, serve, m]", "");
    let listed = [
        ("patches/a.yaml", &*whole),
        ("kustomization.yaml", "patches: [{path: patches/a.yaml}]"),
    ];
    assert!(started(&listed).unwrap_err().contains("patch"));
    let bare = whole.replace("image: 'IMAGE',", "");
    assert!(started(&[("a.yaml", &bare)]).unwrap_err().contains("patch"));
    let template = pod("args: ['{{ .Values.model }}']", "");
    assert!(
        started(&[("a.yaml", &template)])
            .unwrap_err()
            .contains("template")
    );
    assert_eq!(lines(&[("a.yaml", &(template + &whole))]), ["chat: m"]);
}

#[test]
fn a_service_is_read_with_its_runtime_and_its_model() {
    let of = |group: &str, kind: &str, name: &str, spec: &str| {
        object(kind, &format!("name: {name}"), spec)
            .replace("apiVersion: v1", &format!("apiVersion: {group}/v1"))
    };
    let kserve = |kind, name, spec| of("serving.kserve.io", kind, name, spec);
    let runtime = kserve(
        "ServingRuntime",
        "r",
        "spec: {containers: [{image: 'IMAGE', args: [--model=/mnt/models]}]}",
    );
    let service = kserve(
        "InferenceService",
        "chat",
        "spec: {predictor: {model: {runtime: r, storageUri: 'hf://acme/chat:v2', args: [--seed=1]}}}",
    );
    let both = [("a.yaml", &*service), ("runtimes/r.yaml", &*runtime)];
    assert_eq!(lines(&both), ["chat: --model=/mnt/models --seed=1"]);
    assert_eq!(downloaded(&both, "/mnt/models"), "acme/chat@v2");
    assert_eq!(lines(&[both[1], both[0]]), [""; 0]);
    assert_eq!(lines(&both[1..]), ["r: --model=/mnt/models"]);

    let preset = kserve(
        "LLMInferenceServiceConfig",
        "p",
        "spec: {template: {containers: [{name: main, env: [{name: VLLM_ADDITIONAL_ARGS, value: --seed 1}]}]}}",
    );
    let service = kserve(
        "LLMInferenceService",
        "chat",
        "spec: {baseRefs: [{name: p}, {name: q}], model: {uri: 'hf://acme/chat'}, template: {containers: [{name: main, args: [--dtype=half]}]}}",
    );
    assert_eq!(
        lines(&[("a.yaml", &(preset + &service))]),
        ["chat: /mnt/models --seed 1 --dtype=half ?LLMInferenceServiceConfig q"]
    );

    let ome = [
        of(
            "ome.io",
            "InferenceService",
            "chat",
            "spec: {model: {name: m}, runtime: {name: r}}",
        ),
        of(
            "ome.io",
            "ClusterServingRuntime",
            "r",
            "spec: {engineConfig: {runner: {image: 'IMAGE', args: ['$(MODEL_PATH)']}}}",
        ),
        of(
            "ome.io",
            "ClusterBaseModel",
            "m",
            "spec: {storage: {storageUri: 'hf://acme/chat@v3', path: /raid/chat}}",
        ),
    ]
    .concat();
    assert_eq!(lines(&[("a.yaml", &ome)]), ["chat: /raid/chat"]);
    assert_eq!(
        downloaded(&[("a.yaml", &ome)], "/raid/chat"),
        "acme/chat@v3"
    );
}

#[test]
fn variables_that_multiply_are_refused() {
    let doubling = "{name: A, value: '$(A)$(A)'},".repeat(64);
    let file = pod(&format!("args: [m], env: [{doubling}]"), "");
    assert!(
        started(&[("a.yaml", &file)])
            .unwrap_err()
            .contains("over the limit")
    );
}

#[test]
fn fuzzed_objects() {
    let fixtures = [
        "k8s-env-configmap/base/deployment.yaml",
        "k8s-mounted-config/contracts.yaml",
        "k8s-leader-worker/deepseek-lws.yaml",
        "k8s-sh-block-scalar/minimax.yaml",
        "kserve-additional-args/helpdesk.yaml",
    ];
    fuzzed("objects.yaml", &fixtures);
}

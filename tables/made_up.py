"""The least source that the extraction takes for a release of each engine, for its tests."""

MODELS = "vllm/model_executor/models"

VLLM = {
    "vllm/engine/arg_utils.py": 'parser.add_argument("--speculative-config", "-sc")\n',
    "vllm/entrypoints/openai/cli_args.py": "class FrontendArgs:\n    api_key: str\n",
    f"{MODELS}/registry.py": """
raise SystemExit("this was run")
_TEXT_GENERATION_MODELS = {
    "LlamaForCausalLM": ("llama", "LlamaForCausalLM"),
    "Qwen3NextForCausalLM": ("vllm.models.qwen", "Qwen3NextForCausalLM"),
}
_EMBEDDING_MODELS = {"BertModel": ("bert", "BertModel")}
_SPECULATIVE_DECODING_MODELS = {
    "EagleLlamaForCausalLM": ("llama_eagle3", "Head"),
    "Eagle3LlamaForCausalLM": ("llama_eagle3", "Head"),
    "DeepSeekMTPModel": ("llama", "LlamaForCausalLM"),
}
_VLLM_MODELS = {**_TEXT_GENERATION_MODELS, **_EMBEDDING_MODELS, **_SPECULATIVE_DECODING_MODELS}
""",
    f"{MODELS}/interfaces.py": """
class SupportsPP(Protocol):
    supports_pp: ClassVar[Literal[True]] = True
class SupportsEagle3(Protocol):
    supports_eagle3: ClassVar[Literal[True]] = True
    def set_aux_hidden_state_layers(self, layers): ...
class EagleModelMixin:
    def _set_aux_hidden_state_layers(self, layers): ...
""",
    f"{MODELS}/llama.py": """
from .interfaces import EagleModelMixin, SupportsEagle3, SupportsPP
class Layer:
    def __init__(self, config): self.bias = getattr(config, "attention_bias", False)
class LlamaModel(EagleModelMixin): ...
class LlamaForCausalLM(SupportsPP, SupportsEagle3):
    def __init__(self): self.model = LlamaModel()
    def forward(self, intermediate_tensors): ...
""",
    f"{MODELS}/llama_eagle3.py": """
from .llama import Layer
class Layer(Layer): ...
class Head:
    def __init__(self, vllm_config):
        self.layer = Layer(self.config.draft_vocab_size, vllm_config.cache_config)
""",
    "vllm/models/qwen/__init__.py": """
if is_cuda:
    from .nvidia import Qwen3NextForCausalLM
else:
    from .amd import Qwen3NextForCausalLM
""",
    "vllm/models/qwen/nvidia.py": """
from ...model_executor.models.llama import LlamaForCausalLM
class Qwen3NextModel: ...
class Qwen3NextForCausalLM(LlamaForCausalLM):
    is_hybrid = True
    def __init__(self): self.model = Qwen3NextModel()
    def forward(self): ...
""",
    "vllm/config/speculative.py": """
EagleTypes = Literal["eagle", "eagle3"]
class SpeculativeConfig:
    num_speculative_tokens: int
    method: Literal["ngram", EagleTypes] | None = None
    rejection_sample_method: Literal["standard", "synthetic"] = "standard"
    tensor_parallel_size: int | None = None
    worked_out: int = field(init=False)
    def hf_config_override(hf_config):
        if hf_config.model_type in ("deepseek_v3",):
            hf_config.model_type = "deepseek_mtp"
        if hf_config.model_type == "deepseek_mtp":
            hf_config.update({"architectures": ["DeepSeekMTPModel"]})
    def verify(self):
        if self.tensor_parallel_size is not None:
            raise ValueError
""",
    "vllm/transformers_utils/configs/speculators/algos.py": """
@register_speculator("eagle3")
def update_eagle3(): ...
@register_speculator("peagle")
def update_peagle(): raise ValueError
""",
    "vllm/model_executor/layers/quantization/__init__.py": 'QuantizationMethods = Literal["fp8"]\n',
}

SGLANG = {
    "sglang/srt/server_args.py": """
class ServerArgs:
    model_path: A[str, Arg(aliases=["--model"])]
    speculative_algorithm: A[str, Arg(choices=["EAGLE3", "NEXTN"])]
    hidden: A[str, Arg(no_cli=True)]
""",
    "sglang/srt/speculative/spec_info.py": """
class SpeculativeAlgorithm(Enum):
    NONE = auto()
    EAGLE3 = auto()
""",
    "sglang/srt/models/llama.py": """
class LlamaModel:
    def __init__(self): self.layers_to_capture = []
class BareModel: ...
class LlamaForCausalLM:
    def __init__(self): self.model = LlamaModel()
    def forward(self, pp_proxy_tensors): ...
    def get_embed_and_head(self): ...
    def set_eagle3_layers_to_capture(self, ids): self.model.layers_to_capture = ids
class BareForCausalLM(LlamaForCausalLM):
    def __init__(self): self.model = BareModel()
class LlamaForCausalLMEagle3(LlamaForCausalLM):
    def __init__(self, config): self.rows = config.draft_vocab_size
EntryClass = [LlamaForCausalLM, BareForCausalLM, LlamaForCausalLMEagle3]
""",
    "sglang/srt/configs/model_config.py": """
V3 = ("DeepseekV3ForCausalLM",)
class ModelConfig:
    def _config_draft_model(self):
        if is_draft_model and self.hf_config.architectures[0] in V3:
            self.hf_config.architectures[0] = "DeepseekV3ForCausalLMNextN"
""",
    "sglang/srt/layers/quantization/__init__.py": """
BASE_QUANTIZATION_METHODS = {"fp8": Fp8}
if is_cuda():
    BASE_QUANTIZATION_METHODS.update({"mxfp4": Mxfp4})
if is_npu():
    BASE_QUANTIZATION_METHODS.update({"gptq": Gptq})
""",
}

TRTLLM = {
    "tensorrt_llm/commands/serve.py": """
raise SystemExit("this was run")
@click.option("--config", "--extra_llm_api_options", "extra_llm_api_options", help="--no")
@click.option("--tp_size")
def serve(): ...
@click.option("--request_timeout")
def disaggregated(): ...
""",
    "tensorrt_llm/llmapi/llm_args.py": """
class CudaGraphConfig:
    enable_padding: bool
class KvCacheConfig:
    dtype: str
class MoeConfig:
    backend: str
class DecodingBaseConfig:
    max_draft_len: int
    speculative_model: str = Field(validation_alias=AliasChoices("speculative_model_dir"))
    _alias: str
    def from_dict(cls, data):
        config_classes = {"MTP": MTPDecodingConfig}
class MTPDecodingConfig(DecodingBaseConfig):
    decoding_type: ClassVar[str] = "MTP"
    relaxed_topk: int
class BaseLlmArgs:
    speculative_config: object
class TorchLlmArgs(BaseLlmArgs):
    window: int = Field(alias="wait")
class TrtLlmArgs(BaseLlmArgs):
    fast_build: bool
""",
    "tensorrt_llm/_torch/models/modeling_utils.py": "class DecoderModelForCausalLM: ...\n",
    "tensorrt_llm/_torch/models/modeling_speculative.py": """
class SpecDecOneEngineForCausalLM(DecoderModelForCausalLM[TModel, TConfig]): ...
class MTPForCausalLM:
    def __init__(self, model_type):
        match model_type:
            case "deepseek_v3" | "glm4_moe": ...
            case _: raise ValueError("no MTP")
""",
    "tensorrt_llm/_torch/models/modeling_llama.py": """
class Layer:
    def forward(self, spec_metadata): spec_metadata.maybe_capture_hidden_states()
@register_auto_model("LlamaForCausalLM")
class Llama(SpecDecOneEngineForCausalLM[Model, Config]): ...
@register_auto_model("MistralForCausalLM")
class Mistral(DecoderModelForCausalLM): ...
@register_auto_model("LlavaForConditionalGeneration")
class Llava(PreTrainedModel): ...
""",
    "tensorrt_llm/_torch/models/modeling_bare.py": """
@register_auto_model("BareForCausalLM")
class Bare(SpecDecOneEngineForCausalLM): ...
""",
}

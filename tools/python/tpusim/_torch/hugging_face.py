"""Builds a Hugging Face model from its config, and makes up inputs that it takes."""

import copy
import functools
import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from .._core import Error
from .._errors import Untraceable, explained
from .._inputs import Inputs, Request
from .._workload import Model, Workload
from .modules import ModuleTrace, filled, float_type

# Without `architectures`, a config gets the first of these heads that its family has.
_HEADS = ("ImageTextToText", "SpeechSeq2Seq", "Seq2SeqLM", "MaskedLM", "CausalLM")
# The command's own lengths for a decoder and an encoder, and the samples in ten seconds of speech.
_DECODER_TOKENS, _ENCODER_TOKENS, _AUDIO_SAMPLES = 1024, 128, 160_000
_AUDIO_FRAMES, _IMAGE_SIZE = 1000, 224


def build(config: Any) -> Any:
    """The model of a config or of its file, on the meta device."""
    import transformers

    advice = "check that the installed transformers has this family, or build the model yourself"
    with explained(lambda _: f"the config {getattr(config, 'model_type', config)}", advice):
        if isinstance(config, Path):
            keys = json.loads(config.read_bytes())
            config = transformers.AutoConfig.for_model(**keys)
        config = copy.deepcopy(config)
        if getattr(config, "quantization_config", None):
            raise Error(
                f"quantized configs of {config.model_type} are not modelled; "
                "remove quantization_config, and give weights= in its place"
            )
        dtype = getattr(config, "dtype", None) or torch.bfloat16
        named = [getattr(transformers, name, None) for name in config.architectures or []]
        autos = [getattr(transformers, f"AutoModelFor{head}", None) for head in _HEADS]
        mappings = [auto._model_mapping for auto in [*autos, transformers.AutoModel] if auto]
        usual = (each[type(config)] for each in mappings if type(config) in each)
        kind = next(filter(None, named), None) or next(usual)
        with torch.device("meta"):
            kind = kind[0] if isinstance(kind, tuple) else kind
            return kind._from_config(config, dtype=dtype)


def _core_of(model: Any) -> Any:
    """The Hugging Face model itself, which an adapter or a compiler may have wrapped."""
    inner = getattr(model, "_orig_mod", model)
    inner = inner.get_base_model() if hasattr(inner, "get_base_model") else inner
    return inner if hasattr(inner, "main_input_name") else None


def is_in(model: Any) -> bool:
    return _core_of(model) is not None


def is_as_configured(model: Any) -> bool:
    """Whether the config describes the model, which it does not after pruning or with adapters."""
    model = getattr(model, "_orig_mod", model)
    if getattr(model.config, "quantization_config", None) and _core_of(model) is model:
        return True
    with explained(lambda _: "the model's config", "give the config itself"), torch.device("meta"):
        fresh = type(_core_of(model))(copy.deepcopy(model.config))
    own, expected = (sum(each.numel() for each in one.parameters()) for one in (model, fresh))
    return own == expected


def _setting(config: Any, names: str, otherwise: Any = None) -> Any:
    """The first of the named settings that the config has."""
    values = (getattr(config, name, None) for name in names.split())
    return next((value for value in values if value is not None), otherwise)


def _pair(size: Any) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[-2], size[-1])


class _Examples:
    """The inputs of one model at the sizes of one request."""

    def __init__(self, model: Any, request: Request) -> None:
        self._core, self._request = _core_of(model), request
        self._config = self._core.config
        self._takes = set(inspect.signature(self._core.forward).parameters)
        self._batch = request.batch or 1

    def _floats(self, *shape: int) -> Any:
        return filled(shape, 1, float_type(self._core))

    def _rows(self, *row: int) -> Any:
        return torch.tensor([row] * self._batch, device="cpu")

    def _length(self) -> int:
        text = self._config.get_text_config(decoder=True)
        is_decoder = self._core.can_generate() and not self._config.is_encoder_decoder
        # A recurrent model may have a loop over its tokens, which is traced step by step.
        kinds = {type(each).__name__ for each in self._core.modules()}
        is_long = is_decoder and not any(re.search("Mamba|Rwkv|Recurrent", kind) for kind in kinds)
        usual = _DECODER_TOKENS if is_long else _ENCODER_TOKENS
        most = _setting(text, "max_target_positions max_position_embeddings", usual)
        return self._request.seq or min(usual, most if most > 0 else usual)

    def _tokens(self, length: int) -> Any:
        """A token that is neither padding nor stands for an image."""
        text = self._config.get_text_config()
        special = {
            _setting(text, "pad_token_id"),
            self._placeholder("image"),
            self._placeholder("audio"),
        }
        return filled((self._batch, length), min({0, 1, 2, 3} - special), torch.int64)

    def _placeholder(self, kind: str) -> Any:
        return _setting(self._config, f"{kind}_token_id {kind}_token_index")

    def _images(self) -> Iterator[dict[str, Any]]:
        """The layouts that models take their images in, starting with the likeliest."""
        vision = _setting(self._config, "vision_config encoder", self._config)
        size = self._request.image_size or _setting(vision, "image_size", _IMAGE_SIZE)
        height, width = _pair(size if not isinstance(size, Mapping) else _IMAGE_SIZE)
        channels = _setting(vision, "num_channels in_channels in_chans", 3)
        patch = (
            _pair(_setting(vision, "patch_size", 16))[0]
            if self._takes & {"image_grid_thw", "spatial_shapes"}
            else 1
        )
        rows, columns = height // patch, width // patch
        if "image_grid_thw" in self._takes:
            depth = channels * _setting(vision, "temporal_patch_size", 1) * patch**2
            patches = self._floats(self._batch * rows * columns, depth)
            yield {"pixel_values": patches, "image_grid_thw": self._rows(1, rows, columns)}
        if "spatial_shapes" in self._takes:
            yield {
                "pixel_values": self._floats(self._batch, rows * columns, channels * patch**2),
                "pixel_attention_mask": filled((self._batch, rows * columns), 1, torch.int64),
                "spatial_shapes": self._rows(rows, columns),
            }
        frames = _setting(vision, "num_frames frames_per_clip")
        name = "pixel_values" if "pixel_values" in self._takes else "pixel_values_videos"
        # A model that cuts images into tiles takes the whole image and at least one tile.
        for stack in [(frames,), ()] if frames else [(), (1,), (2,), (3,)]:
            pixels = {name: self._floats(self._batch, *stack, channels, height, width)}
            yield pixels
            if "image_sizes" in self._takes:
                yield {**pixels, "image_sizes": self._rows(height, width)}

    def _sounds(self, name: str) -> Iterator[dict[str, Any]]:
        audio = _setting(self._config, "audio_config encoder_config", self._config)
        bins = _setting(audio, "num_mel_bins input_feat_per_channel feature_projection_input_dim")
        if bins is None:
            samples = self._request.seq if "decoder_input_ids" not in self._takes else 0
            yield {name: self._floats(self._batch, samples or _AUDIO_SAMPLES)}
            yield {name: self._floats(self._batch, 1, samples or _AUDIO_SAMPLES)}
            return
        positions = _setting(audio, "max_source_positions")
        if positions and hasattr(audio, "num_mel_bins"):
            masks = self._takes & {"input_features_mask", "feature_attention_mask"}
            mask = filled((self._batch, 2 * positions), 1, torch.int64)
            yield {
                name: self._floats(self._batch, bins, 2 * positions),
                **dict.fromkeys(masks, mask),
            }
        frames = _setting(audio, "max_length") if name == "input_values" else None
        yield {name: self._floats(self._batch, frames or _AUDIO_FRAMES, bins)}

    def _with_placeholders(self, kind: str, media: dict[str, Any]) -> dict[str, Any]:
        """A prompt has a token for each vector that the tower makes of an image or a sound."""
        method, token = f"get_{kind}_features", self._placeholder(kind)
        owner = self._core if hasattr(self._core, method) else self._core.base_model
        found = ModuleTrace(self._core).call(
            lambda **x: getattr(owner, method)(**x), Inputs((), media)
        )
        found = _setting(found, "pooler_output", found)
        parts = [found] if isinstance(found, torch.Tensor) else found
        vectors = sum(each.numel() // each.shape[-1] for each in parts) // self._batch
        length = self._request.seq or max(self._length(), vectors + _ENCODER_TOKENS)
        if length <= vectors + 1:
            raise Error(f"the {kind} takes {vectors} tokens; give a larger seq=")
        tokens = self._tokens(length)
        tokens[:, 1 : vectors + 1] = token
        tokens[:, 0] = _setting(self._config, "vision_start_token_id", int(tokens[0, 0]))
        kinds = self._takes & {"mm_token_type_ids", "token_type_ids"}
        marks = {name: (tokens == token).long() for name in kinds if kind == "image"}
        return {"input_ids": tokens, **media, **marks}

    def candidates(self) -> Iterator[Callable[[], dict[str, Any]]]:
        """Each gives a set of inputs when it is called, and may raise Error."""
        source = self._request.prompt or self._length()
        has_decoder = "decoder_input_ids" in self._takes and self._config.is_encoder_decoder
        target = self._length() - source + 1 if self._request.prompt else self._length()
        length = source if has_decoder else self._length()
        text = {"input_ids": self._tokens(length)} if "input_ids" in self._takes else {}
        rest = {"decoder_input_ids": self._tokens(target)} if has_decoder else {}
        if "bbox" in self._takes:
            rest["bbox"] = filled((self._batch, length, 4), 0, torch.int64)

        def joined(kind: str, media: dict[str, Any]) -> dict[str, Any]:
            if text and self._placeholder(kind) is not None:
                return {**self._with_placeholders(kind, media), **rest}
            return {**text, **media, **rest}

        sound = next((n for n in ("input_features", "input_values") if n in self._takes), None)
        # The tokens of an image or a sound are in the cache like any others.
        if not (text and self._request.decode):
            has_images = self._takes & {"pixel_values", "pixel_values_videos"}
            for image in self._images() if has_images else []:
                yield functools.partial(joined, "image", image)
            for each in self._sounds(sound) if sound else []:
                yield functools.partial(joined, "audio", each)
        if text:
            yield lambda: {**text, **rest}

    def left_out(self, inputs: Mapping[str, Any]) -> list[str]:
        return sorted(self._takes & {"pixel_values", "input_features"} - inputs.keys())


def _next_step(model: Any, inputs: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs that decode the last token, with the cache that the tokens before it leave."""
    name = "decoder_input_ids" if "decoder_input_ids" in inputs else "input_ids"
    if name not in inputs or inputs[name].shape[1] < 2:
        raise Error('phase="decode" needs a decoder, and a seq= of at least 2')
    tokens = inputs[name]
    before = {**inputs, name: tokens[:, :-1].clone(), **settings, "use_cache": True}
    results = ModuleTrace(model).call(model, Inputs((), before))
    caches = {
        key: value for key, value in results.items() if type(value).__name__.endswith("Cache")
    }
    if not caches:
        raise Error(f'{type(model).__name__} keeps no cache, so it has no phase="decode"')
    if name == "decoder_input_ids":
        caches["encoder_outputs"] = (results["encoder_last_hidden_state"],)
    return {name: tokens[:, -1:].clone(), **caches, "use_cache": True}


def _why(errors: list[Error]) -> str:
    """The cause of the first error, without its advice."""
    return f", since {str(errors[0]).rpartition('; ')[0]}" if errors else ""


def describe(model: Any, settings: Mapping[str, Any]) -> Model:
    """`settings` are the model's own keywords, such as `use_cache`."""
    model = getattr(model, "_orig_mod", model)

    def trace_on(inputs: dict[str, Any], request: Request, warnings: list[str]) -> Workload:
        inputs = _next_step(model, inputs, settings) if request.decode else inputs
        traced = ModuleTrace(model)
        for name, value in inputs.items():
            if isinstance(value, torch.Tensor):
                traced.file.declare("inputs", f"{name} ({'x'.join(map(str, value.shape[1:]))})")
        traced.file.declare("warnings", *warnings)
        return traced.workload(traced.call(model, Inputs((), {**inputs, **settings})))

    def trace(request: Request) -> Workload:
        examples = _Examples(model, request)
        errors: list[Error] = []
        for make in examples.candidates():
            try:
                inputs = make()
                warnings = [
                    f"{name} is left out{_why(errors)}; to include it, give the model its inputs"
                    for name in examples.left_out(inputs)
                ]
                return trace_on(inputs, request, [] if request.decode else warnings)
            except Error as error:
                errors.append(error)
        if errors and isinstance(errors[0].__cause__, Untraceable):
            raise errors[0]
        raise Error(
            f"{type(model).__name__} takes none of the inputs that tpusim can make up"
            f"{_why(errors)}; give it its own by keyword, as its processor makes them"
        ) from (errors[0] if errors else None)

    return Model(trace, makes_inputs=True)
